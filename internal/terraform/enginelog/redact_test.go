package enginelog

import "testing"

func TestSensitiveOutputsLoseTheirValues(t *testing.T) {
	const (
		head = `{"@level":"info","@message":"Outputs: 2",` +
			`"outputs":{"open":{"sensitive":false,"type":"number","value":12345678901234567890},`
		old  = head + `"pw":{"sensitive":true,"type":"string","value":"s3same"}},"type":"outputs"}`
		want = head + `"pw":{"sensitive":true,"type":"string"}},"type":"outputs"}`
	)
	for _, line := range []string{old, want} {
		if got := string(WithoutSensitiveOutputs([]byte(line))); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
