package draft

import (
	"furrow/internal/core/stage"
	"furrow/internal/protocol"
)

// AddPolicySet adds a PolicySet.
func (d *Draft) AddPolicySet(meta protocol.Metadata, spec stage.PolicySet, origin Origin) {
	if d.declare(protocol.KindPolicySet, meta.Name, origin) {
		d.Documents.PolicySets = append(d.Documents.PolicySets, protocol.PolicySet{Header: header(protocol.KindPolicySet, meta), Spec: spec})
	}
}

// AddRunTask adds a RunTask.
func (d *Draft) AddRunTask(meta protocol.Metadata, spec stage.RunTask, origin Origin) {
	if d.declare(protocol.KindRunTask, meta.Name, origin) {
		d.Documents.RunTasks = append(d.Documents.RunTasks, protocol.RunTask{Header: header(protocol.KindRunTask, meta), Spec: spec})
	}
}
