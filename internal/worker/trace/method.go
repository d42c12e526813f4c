package trace

import "strings"

// Kind is what a method does, in either protocol.
type Kind int

// The kinds. All but the first three may be replayed.
const (
	// Forbidden is every method not named here: it may change something, or nobody has judged it.
	Forbidden Kind = iota
	// Ephemeral methods carry values that must never be stored.
	Ephemeral
	// Constant methods have answers that depend only on the binary.
	Constant

	ValidateProvider
	// Validate is kept because a validator may look at a file or the clock, and a plan that would fail is not clean.
	Validate
	Configure
	UpgradeState
	UpgradeIdentity
	ReadResource
	ReadDataSource
	PlanResource
	PlanAction
	Import
	Move
	Function
)

var kinds = map[string]Kind{
	"GetMetadata":                Constant,
	"GetSchema":                  Constant,
	"GetProviderSchema":          Constant,
	"GetResourceIdentitySchemas": Constant,
	"GetFunctions":               Constant,

	"ValidateEphemeralResourceConfig": Ephemeral,
	"OpenEphemeralResource":           Ephemeral,
	"RenewEphemeralResource":          Ephemeral,
	"CloseEphemeralResource":          Ephemeral,

	"PrepareProviderConfig":      ValidateProvider,
	"ValidateProviderConfig":     ValidateProvider,
	"ValidateResourceTypeConfig": Validate,
	"ValidateResourceConfig":     Validate,
	"ValidateDataSourceConfig":   Validate,
	"ValidateDataResourceConfig": Validate,
	"ValidateActionConfig":       Validate,
	"Configure":                  Configure,
	"ConfigureProvider":          Configure,
	"UpgradeResourceState":       UpgradeState,
	"UpgradeResourceIdentity":    UpgradeIdentity,
	"ReadResource":               ReadResource,
	"ReadDataSource":             ReadDataSource,
	"PlanResourceChange":         PlanResource,
	"PlanAction":                 PlanAction,
	"ImportResourceState":        Import,
	"MoveResourceState":          Move,
	"CallFunction":               Function,
}

// KindOf returns the kind of a full gRPC method name.
func KindOf(method string) Kind {
	name, ok := strings.CutPrefix(method, "/tfplugin5.Provider/")
	if !ok {
		name, ok = strings.CutPrefix(method, "/tfplugin6.Provider/")
	}
	if !ok {
		return Forbidden
	}
	return kinds[name]
}

// Replayable reports whether a trace keeps calls of this kind, and a replay may send them.
func (k Kind) Replayable() bool { return k > Constant }
