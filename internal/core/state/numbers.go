package state

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// SurvivesFloat64 reports whether every number in a JSON value is the same after a trip through a float64.
func SurvivesFloat64(value json.RawMessage) bool {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if number, ok := token.(json.Number); ok {
			// The engines write a number in full, with no exponent.
			rounded, _ := number.Float64() // One out of range becomes an infinity, which differs.
			if strconv.FormatFloat(rounded, 'f', -1, 64) != number.String() {
				return false
			}
		}
	}
	return true
}
