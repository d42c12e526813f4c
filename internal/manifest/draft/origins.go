package draft

import "furrow/internal/protocol"

// EachOrigin visits what each document was made from, in no order. A stack's workspaces are visited too.
func (d *Draft) EachOrigin(visit func(kind protocol.Kind, name string, origin Origin)) {
	for id, origin := range d.origins {
		visit(id.kind, id.name, origin)
	}
}
