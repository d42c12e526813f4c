package backend

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Strings returns the arguments of the target's backend block that are constant strings.
func (t Target) Strings() map[string]string {
	arguments := map[string]string{}
	file, _ := hclsyntax.ParseConfig([]byte(t.HCL), "backend.tf", hcl.InitialPos)
	for _, outer := range file.Body.(*hclsyntax.Body).Blocks {
		for _, block := range outer.Body.Blocks {
			if block.Type != "backend" {
				continue
			}
			for name, attr := range block.Body.Attributes {
				value, diags := attr.Expr.Value(nil)
				if !diags.HasErrors() && value.Type() == cty.String && !value.IsNull() {
					arguments[name] = value.AsString()
				}
			}
		}
	}
	return arguments
}

// In returns a Profile's target for one CLI workspace, with its digest. env is the run's own environment.
func (t Target) In(workspace string, env map[string]string) Target {
	t.Workspace = workspace
	place, known := placeOf(t, env)
	if known {
		t.Digest = digest(place)
	}
	if cmp.Or(workspace, DefaultWorkspace) == DefaultWorkspace {
		return t
	}
	t.Location += workspaceSuffix(workspace)
	return t
}

func digest(place string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(place))) }

func workspaceSuffix(workspace string) string {
	if cmp.Or(workspace, DefaultWorkspace) == DefaultWorkspace {
		return ""
	}
	return " (workspace " + workspace + ")"
}

// ObjectName returns the name of a CLI workspace's state in the bucket or container of an s3, gcs or
// azurerm backend, by the engines' own rules.
func ObjectName(kind string, args map[string]string, workspace string) string {
	workspace = cmp.Or(workspace, DefaultWorkspace)
	switch {
	case kind == "gcs":
		return path.Join(strings.TrimLeft(args["prefix"], "/"), workspace+".tfstate")
	case workspace == DefaultWorkspace:
		return args["key"]
	case kind == "azurerm":
		return args["key"] + "env:" + workspace
	}
	prefix, given := args["workspace_key_prefix"]
	if !given {
		prefix = "env:"
	}
	return path.Join(prefix, workspace, args["key"])
}

// placeOf returns the canonical name of the target's place, with no credential. It reports false if the arguments are
// not enough. An object store's endpoint is left out, since one store can have global, regional and proxy endpoints.
func placeOf(t Target, env map[string]string) (string, bool) {
	args := t.Strings()
	for _, name := range requiredArguments[t.Type] {
		if args[name] == "" && !inEnvironment(t.Type, name, env) {
			return "", false
		}
	}
	var place string
	switch t.Type {
	case "s3":
		return "s3://" + path.Join(args["bucket"], ObjectName(t.Type, args, t.Workspace)), true
	case "gcs":
		// A prefix that is not a constant must not be mistaken for an empty prefix.
		_, given := args["prefix"]
		return "gcs://" + path.Join(args["bucket"], ObjectName(t.Type, args, t.Workspace)), given || t.FromModule
	case "azurerm":
		container := strings.ToLower(args["storage_account_name"] + "/" + args["container_name"])
		return "azurerm://" + path.Join(container, ObjectName(t.Type, args, t.Workspace)), true
	case "http":
		place = httpPlace(cmp.Or(args["address"], env["TF_HTTP_ADDRESS"]))
	case "pg":
		schema := cmp.Or(args["schema_name"], env["PG_SCHEMA_NAME"], "terraform_remote_state")
		table := cmp.Or(args["table_name"], env["PG_TABLE_NAME"], "states")
		place = path.Join(databasePlace(cmp.Or(args["conn_str"], env["PG_CONN_STR"]), env), schema, table)
	case "consul":
		address := cmp.Or(args["address"], env["CONSUL_HTTP_ADDR"], "127.0.0.1:8500")
		place = path.Join(httpPlace(address), args["datacenter"], args["path"])
	case "kubernetes":
		host := httpPlace(cmp.Or(args["host"], env["KUBE_HOST"]))
		cluster := cmp.Or(host, args["config_context"], env["KUBE_CTX"], args["config_path"], env["KUBE_CONFIG_PATH"])
		place = path.Join(cluster, cmp.Or(args["namespace"], env["KUBE_NAMESPACE"], "default"), args["secret_suffix"])
	case "oss":
		place = path.Join(args["bucket"], cmp.Or(args["prefix"], "env:"), cmp.Or(args["key"], "terraform.tfstate"))
	case "cos", "oci":
		place = path.Join(args["namespace"], args["bucket"], args["prefix"], cmp.Or(args["key"], "terraform.tfstate"))
	default:
		return "", false
	}
	return t.Type + "://" + place + workspaceSuffix(t.Workspace), true
}

// httpPlace drops what two addresses of one resource may differ in. A query may hold a token, so only its hash is kept.
func httpPlace(address string) string {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return shortHash(address)
	}
	place := path.Join(hostPlace(u.Hostname(), u.Port(), "80", "443"), u.Path)
	if u.RawQuery != "" {
		place += "?" + shortHash(u.Query().Encode())
	}
	return place
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:6])
}

func hostPlace(host, port string, usualPorts ...string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if host == "localhost" || host == "::1" {
		host = "127.0.0.1"
	}
	for _, usual := range append(usualPorts, "") {
		if port == usual {
			return host
		}
	}
	return net.JoinHostPort(host, port)
}

// connectionSetting matches one setting of a PostgreSQL connection string that is not a URL.
var connectionSetting = regexp.MustCompile(`(\w+)\s*=\s*(?:'((?:\\.|[^'\\])*)'|(\S*))`)

// databasePlace returns the server and database that a connection string leads to.
func databasePlace(connection string, env map[string]string) string {
	settings := map[string]string{}
	u, err := url.Parse(connection)
	if err == nil && strings.HasPrefix(u.Scheme, "postgres") {
		settings["host"] = u.Hostname()
		settings["port"] = u.Port()
		settings["dbname"] = strings.TrimPrefix(u.Path, "/")
		settings["user"] = u.User.Username()
		for name, values := range u.Query() {
			settings[name] = values[0]
		}
	} else {
		for _, match := range connectionSetting.FindAllStringSubmatch(connection, -1) {
			settings[match[1]] = match[2] + match[3]
		}
	}
	host := cmp.Or(settings["host"], env["PGHOST"], "localhost")
	port := cmp.Or(settings["port"], env["PGPORT"])
	database := cmp.Or(settings["dbname"], env["PGDATABASE"], settings["user"], env["PGUSER"])
	return hostPlace(host, port, "5432") + "/" + database
}

// ProfileLocation returns the location that a Profile would give the same place. It differs from Location only for gcs,
// whose Profiles name the prefix and not the object.
func (t Target) ProfileLocation() string {
	if t.Type == "gcs" && t.FromModule {
		return strings.TrimSuffix(t.Location, "/"+DefaultWorkspace+".tfstate")
	}
	return t.Location
}
