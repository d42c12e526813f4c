package run

// MissReason is why a check needed a full plan. There are few, so that a metric can count each.
type MissReason string

// The reasons that the server finds.
const (
	// NoTrace is the first check since an apply, or since a check that failed.
	NoTrace       MissReason = "no-trace"
	InputsChanged MissReason = "inputs-changed"
	Requested     MissReason = "requested"
	Periodic      MissReason = "periodic"
	// NeverMatches backs off from replays that keep differing although nothing drifts.
	NeverMatches MissReason = "never-matches"
	// Distrusted follows a full plan that found drift which a replay did not.
	Distrusted MissReason = "distrusted"
)

// The reasons that a worker finds, when it plans or replays.
const (
	// GatewayOff is the workspace's switch or the worker's, or a gateway that could not start.
	GatewayOff MissReason = "gateway-off"
	// UnseenInput is an input of the configuration that a trace cannot see.
	UnseenInput MissReason = "unseen-input"
	// UnversionedState is a backend whose state has no version that a worker can read.
	UnversionedState MissReason = "unversioned-state"
	StateChanged     MissReason = "state-changed"
	AnswerDiffers    MissReason = "answer-differs"
	// ReplayFailed is anything else that keeps a trace from being left, or replayed to its end.
	ReplayFailed MissReason = "replay-failed"
)

// Miss says why a replay did not, or cannot, stand in for a full plan.
type Miss struct {
	Reason MissReason `json:"reason"`
	// Detail is a phrase that names the cause, such as an address or a file and line. It holds no secret.
	Detail string `json:"detail,omitempty"`
}
