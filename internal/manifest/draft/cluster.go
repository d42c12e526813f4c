package draft

import "furrow/internal/manifest/node"

// ClusterMetadata is the part of a Kubernetes object's metadata that means nothing outside its cluster.
// It is accepted and dropped, so that the output of kubectl can be applied.
type ClusterMetadata struct {
	Namespace         *node.Node `json:"namespace"`
	Annotations       *node.Node `json:"annotations"`
	CreationTimestamp *node.Node `json:"creationTimestamp"`
	ResourceVersion   *node.Node `json:"resourceVersion"`
	ManagedFields     *node.Node `json:"managedFields"`
	OwnerReferences   *node.Node `json:"ownerReferences"`
	Finalizers        *node.Node `json:"finalizers"`
}
