package protocol

// MaxArtifact is the size of the largest value that both databases can hold.
const MaxArtifact = 900 << 20
