package protocol

// WrittenFiles are the files that applies have left in the workspace's tree, in a form that only workers read:
// uploaded by an apply, whether or not it succeeds, and downloaded by a plan. They are as secret as state.
const WrittenFiles Artifact = "written-files"
