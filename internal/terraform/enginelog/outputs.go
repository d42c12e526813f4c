package enginelog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// outputsText returns "" for a plan's outputs, which have no values yet.
func outputsText(outputs map[string]Output) string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		switch o := outputs[name]; {
		case o.Type == nil && o.Value == nil:
		case o.Sensitive:
			fmt.Fprintf(&b, "%s = <sensitive>\n", name)
		default:
			fmt.Fprintf(&b, "%s = %s\n", name, valueText(decode(o.Value), decode(o.Type), ""))
		}
	}
	if b.Len() == 0 {
		return ""
	}
	return "\nOutputs:\n\n" + b.String()
}

func decode(raw json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // It is part of a valid line, or absent and so null.
	return value
}

// valueText writes a value in HCL. It follows the value and takes only hints from the cty type,
// so a value that masking has changed still prints.
func valueText(value, ctyType any, indent string) string {
	kind, inner := ctyType, any(nil)
	if parts, _ := ctyType.([]any); len(parts) >= 2 {
		kind = parts[0]
		inner = parts[1]
	}
	var text string
	switch v := value.(type) {
	case nil:
		if kind == "string" || kind == "number" || kind == "bool" {
			return fmt.Sprintf("to%s(null)", kind)
		}
		return "null"
	case string:
		if strings.Contains(v, "\n") {
			return heredoc(v, indent)
		}
		return strconv.Quote(v)
	case []any:
		items := make([]string, len(v))
		for i, item := range v {
			itemType := inner
			if types, _ := inner.([]any); kind == "tuple" && i < len(types) {
				itemType = types[i]
			}
			items[i] = valueText(item, itemType, indent+"  ") + ","
		}
		text = enclose("[", items, "]", indent)
	case map[string]any:
		var fields []string
		for _, key := range slices.Sorted(maps.Keys(v)) {
			fieldType := inner
			if types, ok := inner.(map[string]any); ok {
				fieldType = types[key]
			}
			fields = append(fields, strconv.Quote(key)+" = "+valueText(v[key], fieldType, indent+"  "))
		}
		text = enclose("{", fields, "}", indent)
	default:
		return fmt.Sprint(v)
	}
	if kind == "list" || kind == "set" || kind == "map" {
		return fmt.Sprintf("to%s(%s)", kind, text)
	}
	return text
}

func enclose(open string, lines []string, end, indent string) string {
	if len(lines) == 0 {
		return open + end
	}
	separator := "\n" + indent + "  "
	return open + separator + strings.Join(lines, separator) + "\n" + indent + end
}

func heredoc(text, indent string) string {
	operator := "<<"
	if indent != "" {
		operator = "<<-"
	}
	return operator + "EOT" + strings.ReplaceAll("\n"+text+"\nEOT", "\n", "\n"+indent)
}
