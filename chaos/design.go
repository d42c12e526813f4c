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

// planObject carries a value that each plan draws anew until an edit has reached the cloud, so the ledger sees which
// plan is being applied.
const planObject = "plan"

// The value of every object has three parts, which come by three routes: from the document or -var,
// from a variable set, and from a Profile. Each has a default that nobody wants.
const (
	tier = "gold"
	size = "large"
)

const module = moduleWithoutTop + `
resource "probe_object" "top" {
  owner      = var.owner
  name       = "top"
  shape      = var.shapes.top
  value      = local.value
  depends_on = [probe_object.base, probe_object.item]
}
`

const moduleWithoutTop = testenv.RequireProbe + `
variable "owner" {}
variable "shapes" {}
variable "value" { default = "default" }
variable "tier" { default = "default" }
variable "size" { default = "default" }
variable "region" { default = "north" }

provider "probe" { region = var.region }

locals { value = "${var.value} ${var.tier} ${var.size}" }

data "probe_draw" "plan" { name = "${var.owner}/${var.value}/" }

resource "probe_object" "plan" {
  owner = var.owner
  name  = "plan"
  shape = var.shapes.plan
  value = data.probe_draw.plan.value
}

resource "probe_object" "base" {
  owner      = var.owner
  name       = "base"
  shape      = var.shapes.base
  value      = local.value
  depends_on = [probe_object.plan]
}

resource "probe_object" "item" {
  for_each   = { for name, shape in var.shapes : name => shape if startswith(name, "item") }
  owner      = var.owner
  name       = each.key
  shape      = each.value
  value      = local.value
  depends_on = [probe_object.base]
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
	// Shapes has an entry for each object, by name.
	Shapes map[string]string `json:"shapes"`
	value  string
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
	d.value = fmt.Sprint("v", d.edits)
	d.imports = nil
	for _, name := range append(slices.Sorted(maps.Keys(items)), "base", "top") {
		_, optional := items[name]
		switch roll := random.IntN(4); {
		case roll == 0 && optional:
			delete(d.Shapes, name)
		case roll == 1, roll == 2 && optional:
			d.replace(name)
		}
	}
}

// replace gives an object a new shape.
func (d *design) replace(name string) { d.Shapes[name] = fmt.Sprint("s", d.edits) }

func (d *design) objectValue() string { return d.value + " " + tier + " " + size }

const variablesFile = "terraform.tfvars.json"

// files returns what the root module has beside main.tf.
func (d *design) files() map[string]string {
	variables, _ := json.Marshal(d) // Strings always encode.
	return map[string]string{
		variablesFile: string(variables),
		"imports.tf":  strings.Join(slices.Sorted(maps.Values(d.imports)), "\n"),
	}
}
