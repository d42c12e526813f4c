//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"furrow/internal/testenv"
)

// planObject carries a value that is drawn at each plan, so the ledger sees which plan is being applied.
const planObject = "plan"

const module = testenv.RequireProbe + `
variable "owner" {}
variable "value" {}
variable "shapes" {}

data "probe_random" "plan" { name = "plan" }

resource "probe_object" "plan" {
  owner = var.owner
  name  = "plan"
  shape = var.shapes.plan
  value = data.probe_random.plan.value
}

resource "probe_object" "base" {
  owner      = var.owner
  name       = "base"
  shape      = var.shapes.base
  value      = var.value
  depends_on = [probe_object.plan]
}

resource "probe_object" "item" {
  for_each   = { for name, shape in var.shapes : name => shape if startswith(name, "item") }
  owner      = var.owner
  name       = each.key
  shape      = each.value
  value      = var.value
  depends_on = [probe_object.base]
}

resource "probe_object" "top" {
  owner      = var.owner
  name       = "top"
  shape      = var.shapes.top
  value      = var.value
  depends_on = [probe_object.base, probe_object.item]
}
`

// items maps the names that come and go to their addresses.
var items = map[string]string{
	"item":      `probe_object.item["item"]`,
	`item "b"`:  `probe_object.item["item \"b\""]`,
	"item ${c}": `probe_object.item["item $${c}"]`,
	`item\d`:    `probe_object.item["item\\d"]`,
}

func addressOf(name string) string {
	if address, ok := items[name]; ok {
		return address
	}
	return "probe_object." + name
}

// design is what a workspace should have.
type design struct {
	Owner string `json:"owner"`
	Value string `json:"value"`
	// Shapes has an entry for each object, by name.
	Shapes map[string]string `json:"shapes"`
	// imports are the blocks that `recover` gave, by the ID that each adopts.
	imports map[string]string
	edits   int
}

func newDesign(owner string) *design {
	return &design{Owner: owner, Shapes: map[string]string{planObject: "s0", "base": "s0", "top": "s0", "item": "s0"}}
}

// edit updates every object, and creates, replaces or destroys some.
func (d *design) edit(random *rand.Rand) {
	d.edits++
	d.Value, d.imports = fmt.Sprint("v", d.edits), nil
	for _, name := range append(slices.Sorted(maps.Keys(items)), "base", "top") {
		_, optional := items[name]
		switch roll := random.IntN(4); {
		case roll == 0 && optional:
			delete(d.Shapes, name)
		case roll == 1, roll == 2 && optional:
			d.Shapes[name] = fmt.Sprint("s", d.edits)
		}
	}
}

// files returns what the root module has beside main.tf.
func (d *design) files() map[string]string {
	variables, _ := json.Marshal(d) // Strings always encode.
	return map[string]string{"terraform.tfvars.json": string(variables), "imports.tf": strings.Join(slices.Sorted(maps.Values(d.imports)), "\n")}
}
