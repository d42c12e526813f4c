package unknown

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// routeTable is the file from which the engine reads where a block's instances lead.
type routeTable struct {
	Guesses map[string]int `json:"guesses"`
	Seen    []seenRoute    `json:"seen"`
	Keys    []string       `json:"keys"`
	// Values are the known parts of the outputs for tfe_outputs, in the order of use.
	Values []json.RawMessage `json:"values"`
	// Absent stands for an instance of tfe_outputs that is not read.
	Absent json.RawMessage `json:"absent"`
}

type seenRoute struct {
	Arguments json.RawMessage `json:"arguments"`
	Upstream  int             `json:"upstream"`
}

// stateFile is a state with nothing but outputs.
type stateFile struct {
	Version int                    `json:"version"`
	Engine  string                 `json:"terraform_version"`
	Serial  int                    `json:"serial"`
	Lineage string                 `json:"lineage"`
	Outputs map[string]stateOutput `json:"outputs"`
}

type stateOutput struct {
	Value     json.RawMessage `json:"value"`
	Type      json.RawMessage `json:"type"`
	Sensitive bool            `json:"sensitive"`
}

// rerouting makes up the files for one reader.
type rerouting struct {
	*draft
	reader   *reader
	table    routeTable
	unknowns overlay
	// tableAt and routesAt are the references to the table, and to what it says for each instance.
	tableAt, routesAt string
}

// reroute adds the local value that stands for a reader, and what that needs.
func (d *draft) reroute(reader *reader) error {
	if err := d.checkReroutable(reader); err != nil {
		return err
	}
	r := &rerouting{
		draft: d, reader: reader, table: routeTable{Guesses: reader.guesses, Seen: []seenRoute{}},
		tableAt:  "local." + d.prefix + tableMark + reader.name(),
		routesAt: "local." + d.prefix + routeMark + reader.name(),
	}
	r.unknowns = overlay{keysAt: r.tableAt + ".keys", typed: reader.kind() == remoteStateType}
	for _, arguments := range slices.Sorted(maps.Keys(reader.seen)) {
		r.table.Seen = append(r.table.Seen, seenRoute{json.RawMessage(arguments), reader.seen[arguments]})
	}
	write := r.rerouteRemoteState
	if reader.kind() == tfeOutputsType {
		write = r.rerouteTFEOutputs
	}
	if err := write(); err != nil {
		return err
	}
	r.table.Keys = r.unknowns.keys
	d.addData(r.tableFile(), encodeJSON(r.table))
	return nil
}

func (d *draft) checkReroutable(reader *reader) error {
	if len(reader.targets()) == 0 {
		return nil
	}
	for _, a := range reader.arguments() {
		for _, ref := range a.references {
			// A block's own conditions see what it really read. Known outputs reach terraform_remote_state that way.
			whole := reader.kind() == remoteStateType && len(ref.path) > 1 && ref.path[1] == "outputs"
			if ref.path[0] == "self" && (!whole || d.unknownOutput(reader, ref.path[1:]) != "") {
				return deferral("%s: a condition of %s needs outputs that are only planned.",
					reader.call.where(a.file, ref.steps[0].span.start), reader.address())
			}
		}
	}
	decrypts := strings.Contains(d.locator.Env["TF_ENCRYPTION"], "remote_state_data_sources") ||
		d.mentions("remote_state_data_sources")
	if decrypts && reader.kind() == remoteStateType {
		return deferral("%s may expect an encrypted state, so it cannot be given planned outputs.", reader.address())
	}
	return nil
}

func (r *rerouting) tableFile() string {
	return fmt.Sprintf("table%d.json", slices.Index(r.sortedReaders(), r.reader))
}

// eachInstance returns an expression with the shape of the block's instances. In body, %[1]s is the instance of source,
// %[2]s its route and %[3]s its key.
func (r *rerouting) eachInstance(source, body string) string {
	repeated := fmt.Sprintf(body, "instance", r.routesAt+"[key]", "key")
	switch {
	case r.reader.argument("count") != nil:
		return fmt.Sprintf("[for key, instance in %s : %s]", source, repeated)
	case r.reader.argument("for_each") != nil:
		return fmt.Sprintf("{for key, instance in %s : key => %s}", source, repeated)
	}
	return fmt.Sprintf(body, source, r.routesAt, `""`)
}

// ownRoute is the route of an instance, as the block's own arguments refer to it.
func (r *rerouting) ownRoute() string {
	switch {
	case r.reader.argument("count") != nil:
		return r.routesAt + "[count.index]"
	case r.reader.argument("for_each") != nil:
		return r.routesAt + "[each.key]"
	}
	return r.routesAt
}

// routeExpression is a body for eachInstance that gives an upstream's index. It is unknown if the arguments are.
func (r *rerouting) routeExpression(arguments string) string {
	seen := "{for seen in " + r.tableAt + ".seen : jsonencode(seen.arguments) => seen.upstream...}"
	forAny := fmt.Sprintf("lookup(%s.guesses, %q, %d)", r.tableAt, anyKey, realState)
	guess := fmt.Sprintf(`lookup(%s.guesses, join("", [%q, %%[3]s]), %s)`, r.tableAt, keyMark, forAny)
	return fmt.Sprintf("lookup(%s, jsonencode(%s), [%s])[0]", seen, arguments, guess)
}

// choose is a body for eachInstance that gives the alternative for the instance's upstream, in which `read` is the
// instance. Unlike a conditional, it neither evaluates the other alternatives nor unifies their types.
func choose(alternatives map[int]string) string {
	var parts []string
	for _, index := range slices.Sorted(maps.Keys(alternatives)) {
		parts = append(parts, fmt.Sprintf("[for read in [%%[1]s] : %s if %%[2]s.upstream == %d]", alternatives[index], index))
	}
	return "concat(" + strings.Join(append(parts, "[%[1]s]"), ", ") + ")[0]"
}

func (r *rerouting) locals(routes, value string) generated {
	return generated{
		strings.TrimPrefix(r.tableAt, "local."):  interpolate("%s", r.readData(r.tableFile())),
		strings.TrimPrefix(r.routesAt, "local."): interpolate("%s", routes),
		r.prefix + r.reader.name():               interpolate("%s", value),
	}
}

func (r *rerouting) addOverride(arguments generated) {
	b := r.reader.blocks[0]
	content := generated{"data": generated{b.labels[0]: generated{b.labels[1]: arguments}}}
	r.addCompanion(r.reader.call.module, b, r.reader.name(), overrideFile, content)
}

// rerouteRemoteState points the block at a file of known outputs, so the engine itself applies their types, their
// sensitivity and the block's defaults. A probe block takes over the user's arguments as its defaults, and reads an
// empty state. That has the engine evaluate and report them, even if the state that they name does not exist yet.
func (r *rerouting) rerouteRemoteState() error {
	alternatives := map[int]string{}
	for _, index := range append(r.reader.targets(), realState) {
		if err := r.addStateFile(index); err != nil {
			return err
		}
		if index != realState {
			outputs := r.unknowns.onto("read.outputs", cty.ObjectVal(r.upstreams[index].values))
			alternatives[index] = "merge(read, %[2]s.given, {outputs = " + outputs + "})"
		}
	}
	b := r.reader.blocks[0]
	probe := r.prefix + probeMark + b.labels[1]
	planned := fmt.Sprintf(
		`{backend = "local", workspace = "default", config = {path = join("", [%q, upstream, ".json"])}}`,
		r.dataPath("state"),
	)
	route := "[for upstream in [" + r.routeExpression("%[1]s.outputs") + "] : {upstream = upstream, " +
		"given = %[1]s.defaults, used = [" + planned + ", %[1]s.defaults][upstream < 0 ? 1 : 0]}][0]"
	routes := r.eachInstance("data."+remoteStateType+"."+probe, route)
	r.addCompanion(r.reader.call.module, b, r.reader.name(), ".main"+primaryFile, generated{
		"data":   generated{remoteStateType: generated{probe: r.probe()}},
		"locals": r.locals(routes, r.eachInstance(r.reader.address(), choose(alternatives))),
	})
	used := generated{}
	for _, name := range argumentNames[remoteStateType] {
		used[name] = interpolate("%s.used.%s", r.ownRoute(), name)
	}
	r.addOverride(used)
	return nil
}

func (r *rerouting) probe() generated {
	given := generated{}
	for _, name := range argumentNames[remoteStateType] {
		given[name] = r.copyOf(r.reader.argument(name))
	}
	probe := generated{"backend": "local", "config": generated{"path": r.statePath(realState)}, "defaults": given}
	for _, name := range []string{"count", "for_each"} {
		if a := r.reader.argument(name); a != nil {
			probe[name] = r.copyOf(a)
		}
	}
	return probe
}

// copyOf returns an argument's rewritten expression in JSON syntax.
func (d *draft) copyOf(a *argument) json.RawMessage {
	if a == nil {
		return json.RawMessage("null")
	}
	text := a.file.edited(a.value, d.edits[a.file])
	if a.file.isJSON() {
		return json.RawMessage(text)
	}
	// A heredoc's last line must end.
	return encodeJSON("${" + text + "\n}")
}

func stateName(index int) string { return fmt.Sprintf("state%d.json", index) }

func (r *Rewrite) statePath(index int) string { return r.dataPath(stateName(index)) }

// addStateFile writes an upstream's known outputs, or for realState none.
func (d *draft) addStateFile(index int) error {
	content := stateFile{Version: 4, Engine: "1.0.0", Serial: 1, Lineage: "preview", Outputs: map[string]stateOutput{}}
	if index != realState {
		for name, value := range d.upstreams[index].values {
			known, err := encodeValue(value, false)
			if err != nil {
				return err
			}
			content.Outputs[name] = stateOutput{known.Value, known.Type, d.upstreams[index].Outputs[name].Sensitive}
		}
	}
	d.addData(stateName(index), encodeJSON(content))
	return nil
}

// rerouteTFEOutputs leaves the block to read what it names, and replaces the values that it got.
func (r *rerouting) rerouteTFEOutputs() error {
	alternatives := map[int]string{}
	for _, index := range r.reader.targets() {
		u := r.upstreams[index]
		open := maps.Clone(u.values)
		maps.DeleteFunc(open, func(name string, _ cty.Value) bool { return u.Outputs[name].Sensitive })
		values, err := r.addValues(u.values)
		if err != nil {
			return err
		}
		openValues, err := r.addValues(open)
		if err != nil {
			return err
		}
		alternatives[index] = fmt.Sprintf("merge(read, {values = sensitive(%s), nonsensitive_values = %s})",
			values, openValues)
	}
	source := r.reader.address()
	if r.reader.absent {
		source = r.tableAt + ".absent"
		r.table.Absent, _ = r.reader.constantArguments()
		r.addOverride(generated{"count": 0})
	}
	arguments := "{id = %[1]s.id, organization = %[1]s.organization, workspace = %[1]s.workspace}"
	routes := r.eachInstance(source, "{upstream = "+r.routeExpression(arguments)+"}")
	r.addCompanion(r.reader.call.module, r.reader.blocks[0], r.reader.name(), ".main"+primaryFile, generated{
		"locals": r.locals(routes, r.eachInstance(source, choose(alternatives))),
	})
	return nil
}

// addValues returns an expression for outputs as the tfe provider gives them, with the types that their JSON implies.
func (r *rerouting) addValues(outputs map[string]cty.Value) (string, error) {
	object := cty.ObjectVal(outputs)
	known, err := encodeValue(object, false)
	base := fmt.Sprintf("%s.values[%d]", r.tableAt, len(r.table.Values))
	r.table.Values = append(r.table.Values, known.Value)
	return r.unknowns.onto(base, object), err
}
