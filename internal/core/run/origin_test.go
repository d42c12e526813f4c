package run

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
)

func TestAStoredRunKeepsItsMeaningAndItsFormat(t *testing.T) {
	for trigger, want := range map[string]Run{
		"cli":         {Origin: FromCLI, Operation: OpDeploy, UpstreamValuesHash: "hash"},
		"api":         {Origin: FromAPI, Operation: OpDeploy, UpstreamValuesHash: "hash"},
		"run-trigger": {Origin: FromRunTrigger, Operation: OpDeploy, UpstreamValuesHash: "hash"},
		"migrate":     {Origin: FromAPI, Operation: OpMigrate, UpstreamValuesHash: "hash"},
		"query":       {Origin: FromAPI, Operation: OpQuery, UpstreamValuesHash: "hash"},
		"test":        {Origin: FromAPI, Operation: OpTest, UpstreamValuesHash: "hash"},
		"spec":        {Origin: FromReconciler, Operation: OpDeploy, Fingerprint: "hash"},
		"delete":      {Origin: FromReconciler, Operation: OpTeardown, Fingerprint: "hash"},
		"check":       {Origin: FromReconciler, Operation: OpCheck, Fingerprint: "hash"},
		"repair":      {Origin: FromReconciler, Operation: OpRepair, Fingerprint: "hash"},
	} {
		const format = `{"id":"","workspaceID":"","mode":"","status":"","timeline":null,` +
			`"trigger":%q,"fingerprint":"hash"}`
		stored := fmt.Sprintf(format, trigger)
		var got Run
		if err := json.Unmarshal([]byte(stored), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s is read as %+v, %v", stored, got, err)
		}
		if written, err := json.Marshal(&want); err != nil || string(written) != stored {
			t.Errorf("%s is written as %s, %v", stored, written, err)
		}
	}
}

func TestAnyOriginIsStoredWithAnyOperation(t *testing.T) {
	for _, origin := range []Origin{FromCLI, FromAPI, FromRunTrigger, FromReconciler, "another"} {
		for _, op := range []Operation{OpDeploy, OpTeardown, OpCheck, OpRepair, OpMigrate, OpQuery, OpTest} {
			stored, err := json.Marshal(Run{Origin: origin, Operation: op})
			if err != nil {
				t.Fatal(err)
			}
			var got Run
			if err := json.Unmarshal(stored, &got); err != nil || got.Origin != origin || got.Operation != op {
				t.Errorf("%s by %s comes back as %s by %s, %v", op, origin, got.Operation, got.Origin, err)
			}
		}
	}
}
