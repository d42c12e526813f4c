package gate

import "furrow/internal/core/run"

// ModulesUnknown is the reason of a repair whose modules may not be those that were applied.
const ModulesUnknown = "ModulesUnknown"

// modulesUnknown stops a repair that had to download modules. It might deploy what they have become since the apply.
func (f Snapshot) modulesUnknown() *run.Gate {
	downloaded := f.Now.Evidence.Downloaded
	if f.Run.Operation != run.OpRepair || len(downloaded) == 0 || !f.changes() {
		return nil
	}
	return wait(ModulesUnknown,
		"The modules of the last apply were not kept, so this repair downloaded "+few(downloaded)+
			" again. Its changes may come from newer module code, and not from drift.",
		"To stay on the older code, name its version or commit in the module block.")
}
