package documents

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/backend"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/server/lending"
)

// trait is something that is true of a field. The tables below claim traits, and the tests measure them.
type trait string

const (
	fingerprinted trait = "fingerprinted"
	replayed      trait = "replayed"
	borrows       trait = "borrows"
	code          trait = "code"
	needsRuns     trait = "needsRuns"
	renamed       trait = "renamed"
	givenToTests  trait = "givenToTests"
)

// advice has the question that decides each trait, and the function that must give the answer.
var advice = map[trait]string{
	fingerprinted: "Must a change start a new run and outdate plans and traces? " +
		"Then pass the field on in package resolve, and list it in run.Inputs.Fingerprinted.",
	replayed: "Does a replay need it to start providers or to find the state? Then list it in run.Inputs.ForReplay.",
	borrows: "Does it name a Secret, a Profile, another workspace or anything else that must be lent? " +
		"Then list it in lending.UsesOf, or for a Profile in Profile.SecretKeys.",
	code:         "May someone with only write access change it? Then list it in isCode. Otherwise it is for admins.",
	needsRuns:    "Would local execution ignore it? Then list it in Spec.needsRuns, which refuses it there.",
	renamed:      "Does it name a workspace? Then list it in workspace.Renames.Spec.",
	givenToTests: "Is it free of credentials, and do module tests need it? Then list it in Profile.WithoutCredentials.",
}

// classes gives the traits of each field, by its path. An empty list says that the field has none of them.
type classes map[string][]trait

// Source, Module and Upload reach the fingerprint as Inputs.Archive, Subdir and Revision, once the code is stored.
// Pool is not lent through the spec: the pool itself admits workspaces. Upload.Digest is checked by archives.MayName.
var specClasses = classes{
	"Project":                {},
	"RenamedFrom":            {},
	"Source":                 {borrows, code, needsRuns},
	"SourceSecret":           {borrows},
	"Upload.Digest":          {code},
	"Upload.Repository":      {code},
	"Upload.Subdir":          {code},
	"Upload.StateFiles":      {code},
	"Module":                 {code, needsRuns},
	"Files":                  {fingerprinted, code, needsRuns},
	"Paths":                  {code},
	"WorkingDirectory":       {},
	"Engine.Binary":          {fingerprinted},
	"Engine.Version":         {fingerprinted},
	"Execution":              {},
	"ShareState.With":        {},
	"ShareState.Workspaces":  {renamed},
	"Vars":                   {fingerprinted, code, needsRuns},
	"VarFiles":               {fingerprinted, code, needsRuns},
	"TextVars":               {fingerprinted, code, needsRuns},
	"VarsFrom.Workspace":     {fingerprinted, borrows, code, needsRuns, renamed},
	"VarsFrom.Output":        {fingerprinted, borrows, code, needsRuns},
	"VarsFrom.Secret":        {fingerprinted, replayed, borrows, code, needsRuns},
	"VarsFrom.Key":           {fingerprinted, replayed, borrows, code, needsRuns},
	"Refs.Workspace":         {fingerprinted, borrows, code, renamed},
	"Refs.Output":            {fingerprinted, borrows, code},
	"Refs.Secret":            {fingerprinted, replayed, borrows, code},
	"Refs.Key":               {fingerprinted, replayed, borrows, code},
	"DependsOn":              {borrows, code, renamed},
	"Profiles":               {borrows, needsRuns},
	"Pool":                   {needsRuns},
	"Class":                  {fingerprinted, replayed, borrows},
	"StateKey":               {fingerprinted, replayed, needsRuns},
	"StateID":                {fingerprinted, replayed, needsRuns},
	"Backend":                {fingerprinted, replayed, needsRuns},
	"BackendConfig":          {fingerprinted, replayed},
	"BackendConfigFiles":     {fingerprinted, replayed},
	"TerraformWorkspace":     {fingerprinted, replayed},
	"Policy":                 {needsRuns},
	"Approval":               {},
	"Timeout":                {replayed, needsRuns},
	"Retry.MaxAttempts":      {},
	"Sync.Enabled":           {needsRuns},
	"Sync.Period":            {},
	"Sync.Schedule":          {},
	"Sync.Timezone":          {},
	"Sync.Policy":            {},
	"Sync.Timeout":           {replayed},
	"Sync.Ignore.Address":    {},
	"Sync.Ignore.Attributes": {},
	"Gateway":                {},
}

var profileClasses = classes{
	"Backend.Type":                   {fingerprinted, replayed},
	"Backend.Prefix":                 {fingerprinted, replayed},
	"Backend.S3.Bucket":              {fingerprinted, replayed},
	"Backend.S3.Region":              {fingerprinted, replayed},
	"Backend.S3.Endpoint":            {fingerprinted, replayed},
	"Backend.S3.DynamoDBTable":       {fingerprinted, replayed},
	"Backend.S3.DynamoDBEndpoint":    {fingerprinted, replayed},
	"Backend.S3.SkipChecksum":        {fingerprinted, replayed},
	"Backend.AzureRM.StorageAccount": {fingerprinted, replayed},
	"Backend.AzureRM.Container":      {fingerprinted, replayed},
	"Backend.AzureRM.ResourceGroup":  {fingerprinted, replayed},
	"Backend.AzureRM.UseAzureADAuth": {fingerprinted, replayed},
	"Backend.GCS.Bucket":             {fingerprinted, replayed},
	"Backend.Raw":                    {fingerprinted, replayed},
	"Providers":                      {fingerprinted},
	"Secrets.Secret":                 {fingerprinted, replayed, borrows},
	"Secrets.Key":                    {fingerprinted, replayed, borrows},
	"Env":                            {fingerprinted, replayed},
	"EnvFrom.Secret":                 {fingerprinted, replayed, borrows},
	"ApplyEnv":                       {},
	"ApplyEnvFrom.Secret":            {borrows},
	"ApplyEnvFrom.Key":               {borrows},
	"EnvFrom.Key":                    {fingerprinted, replayed, borrows},
	"Engine.Binary":                  {fingerprinted, givenToTests},
	"Engine.Version":                 {fingerprinted, givenToTests},
	"EnforceEngine":                  {fingerprinted, givenToTests},
	"DefaultFor":                     {},
	"Timeout":                        {replayed, givenToTests},
	"Retry.MaxAttempts":              {},
	"Sync.Enabled":                   {},
	"Sync.Period":                    {},
	"Sync.Schedule":                  {},
	"Sync.Timezone":                  {},
	"Sync.Policy":                    {},
	"Sync.Timeout":                   {replayed},
	"Sync.Ignore.Address":            {},
	"Sync.Ignore.Attributes":         {},
	"Checks.MaxConcurrent":           {},
	"Checks.MaxPerMinute":            {},
	"Projects":                       {},
}

// Inputs are made from a spec and Profiles that have been authorised, so no field here borrows anything.
var inputsClasses = classes{
	"Archive":                               {fingerprinted, replayed},
	"Subdir":                                {fingerprinted},
	"Revision":                              {fingerprinted, replayed},
	"Identity.Archive":                      {fingerprinted},
	"Identity.Revision":                     {fingerprinted},
	"Identity.Serial":                       {fingerprinted},
	"Files":                                 {fingerprinted},
	"Engine.Binary":                         {fingerprinted},
	"Engine.Version":                        {fingerprinted},
	"Newer.Archive":                         {},
	"Newer.Subdir":                          {},
	"Newer.Files":                           {},
	"Modules.Tree":                          {},
	"Modules.Installed.Key":                 {},
	"Modules.Installed.Source":              {},
	"Modules.Installed.Version":             {},
	"Modules.Installed.Dir":                 {},
	"Modules.Installed.Commit":              {},
	"Modules.Installed.Content":             {},
	"Earlier.Modules.Key":                   {},
	"Earlier.Modules.Source":                {},
	"Earlier.Modules.Version":               {},
	"Earlier.Modules.Dir":                   {},
	"Earlier.Modules.Commit":                {},
	"Earlier.Modules.Content":               {},
	"Earlier.Engine":                        {},
	"Earlier.LockFile":                      {},
	"Earlier.KeepProviders":                 {},
	"LockFile":                              {},
	"Vars":                                  {fingerprinted},
	"VarFiles":                              {fingerprinted},
	"TypedDigits":                           {},
	"OwnVars":                               {},
	"Context.RunID":                         {replayed},
	"Context.Organization":                  {replayed},
	"Context.ProjectID":                     {replayed},
	"Context.ProjectName":                   {replayed},
	"Context.WorkspaceID":                   {replayed},
	"Context.WorkspaceName":                 {replayed},
	"Context.Commit":                        {replayed},
	"Context.Branch":                        {replayed},
	"Context.Tag":                           {replayed},
	"TextVars":                              {fingerprinted},
	"SecretVars":                            {},
	"Env":                                   {fingerprinted, replayed},
	"Providers":                             {fingerprinted},
	"Backend.Type":                          {fingerprinted, replayed},
	"Backend.Location":                      {fingerprinted, replayed},
	"Backend.HCL":                           {fingerprinted, replayed},
	"Backend.Workspace":                     {fingerprinted, replayed},
	"Backend.Digest":                        {replayed},
	"Backend.Generated":                     {replayed},
	"Backend.FromModule":                    {replayed},
	"Backend.Lookup.Required":               {fingerprinted, replayed},
	"Backend.Lookup.Files":                  {fingerprinted, replayed},
	"Backend.Lookup.Config":                 {fingerprinted, replayed},
	"Secrets":                               {replayed},
	"HasApplyEnv":                           {},
	"FormerSecrets":                         {replayed},
	"Commit.Author":                         {},
	"Commit.Subject":                        {},
	"Commit.Time":                           {},
	"GitCredentials.URL":                    {},
	"GitCredentials.Credentials.Username":   {},
	"GitCredentials.Credentials.Password":   {},
	"GitCredentials.Credentials.SSHKey":     {},
	"GitCredentials.Credentials.KnownHosts": {},
	"Preview.Vars.Value":                    {},
	"Preview.Vars.Unknown":                  {},
	"Preview.Vars.Type":                     {},
	"Preview.Vars.Sensitive":                {},
	"Preview.States.Workspace":              {},
	"Preview.States.FormerNames":            {},
	"Preview.States.Place":                  {},
	"Preview.States.Outputs.Value":          {},
	"Preview.States.Outputs.Unknown":        {},
	"Preview.States.Outputs.Type":           {},
	"Preview.States.Outputs.Sensitive":      {},
	"Preview.LastRead.Address":              {},
	"Preview.LastRead.StateKey.Workspace":   {},
	"Preview.LastRead.StateKey.Place":       {},
	"Preview.LastRead.Location":             {},
	"Hostname":                              {},
	"Timeout":                               {replayed},
}

func TestEverySpecFieldIsClassified(t *testing.T) {
	// Many fields have an effect only beside another, so each is changed in several specs.
	placeholder := map[string]json.RawMessage{"v": json.RawMessage(`"${{ refs.a }}"`)}
	bases := []workspace.Spec{
		{},
		{Source: "git::https://example.com/repo", SourceSecret: "a", Backend: workspace.ModuleBackend},
		{Vars: placeholder, Refs: refTo(workspace.Ref{Workspace: "a", Output: "a"})},
		{Vars: placeholder, Refs: refTo(workspace.Ref{Secret: "a", Key: "a"})},
		{VarsFrom: refTo(workspace.Ref{Workspace: "a", Output: "a"})},
		{VarsFrom: refTo(workspace.Ref{Secret: "a", Key: "a"})},
	}
	profile := workspace.Profile{Backend: &backend.Config{S3: &backend.S3{Bucket: "a"}}}
	checkClasses(t, "specClasses", specClasses, map[trait]probe[workspace.Spec]{
		fingerprinted: changes(bases, func(s workspace.Spec) string { return resolveWith(s, profile).fingerprint }),
		replayed:      changes(bases, func(s workspace.Spec) string { return resolveWith(s, profile).replay }),
		borrows:       changes(bases, func(s workspace.Spec) string { return asJSON(lending.UsesOf(s)) }),
		code: holds(func(s workspace.Spec) bool {
			return slices.ContainsFunc(changedFields(workspace.Spec{}, s), isCode)
		}),
		needsRuns: holds(func(s workspace.Spec) bool {
			ws := workspace.Workspace{Spec: s, Settings: workspace.Settings{Execution: workspace.RemoteExecution}}
			ws.Spec.Execution = ""
			return ws.SetExecution(workspace.LocalExecution, "") != nil
		}),
		renamed: holds(func(s workspace.Spec) bool { return !reflect.DeepEqual(workspace.Renames{"a": "b"}.Spec(s), s) }),
	})
}

func TestEveryProfileFieldIsClassified(t *testing.T) {
	keys := map[string]workspace.SecretKey{"a": {Secret: "a", Key: "a"}}
	s3 := &backend.S3{Bucket: "a", Endpoint: "https://s3.example.com", DynamoDBTable: "a"}
	azure := &backend.AzureRM{StorageAccount: "a", Container: "a"}
	bases := []workspace.Profile{
		{},
		{Providers: `provider "p" { token = "${{ secrets.a }}" }`, Secrets: keys, EnvFrom: keys},
		{Backend: &backend.Config{Type: "s3", S3: s3, AzureRM: azure}},
		{Backend: &backend.Config{AzureRM: azure}},
		{Backend: &backend.Config{GCS: &backend.GCS{Bucket: "a"}}},
	}
	bases[0].Engine.Version = "1.9.0"
	resolveBoth := func(p workspace.Profile) string {
		var pinned workspace.Spec
		pinned.Engine.Version = "1.8.0"
		own, overruled := resolveWith(workspace.Spec{}, p), resolveWith(pinned, p)
		return own.fingerprint + overruled.fingerprint
	}
	checkClasses(t, "profileClasses", profileClasses, map[trait]probe[workspace.Profile]{
		fingerprinted: changes(bases, resolveBoth),
		replayed:      changes(bases, func(p workspace.Profile) string { return resolveWith(workspace.Spec{}, p).replay }),
		borrows:       changes(bases, func(p workspace.Profile) string { return asJSON(p.SecretKeys()) }),
		givenToTests:  changes(bases, func(p workspace.Profile) string { return asJSON(p.WithoutCredentials()) }),
	})
}

func TestEveryInputsFieldIsClassified(t *testing.T) {
	bases := []run.Inputs{{Backend: backend.Target{Lookup: &backend.Lookup{Required: true}}}}
	checkClasses(t, "inputsClasses", inputsClasses, map[trait]probe[run.Inputs]{
		fingerprinted: changes(bases, fingerprintOf),
		replayed: changes(bases, func(in run.Inputs) string {
			return asJSON(in.ForReplay(workspace.DefaultCheckTimeout))
		}),
	})
}

// checkClasses measures the traits of each field of T, and compares them with the table.
func checkClasses[T any](t *testing.T, tableName string, table classes, probes map[trait]probe[T]) {
	t.Helper()
	of, traits := reflect.TypeFor[T](), slices.Sorted(maps.Keys(probes))
	paths := fieldPaths(of)
	for _, path := range paths {
		claimed, classified := table[path]
		var questions strings.Builder
		for _, tr := range traits {
			measured := probes[tr](path)
			fmt.Fprintf(&questions, "\n  %s (now %t): %s", tr, measured, advice[tr])
			if classified && measured != slices.Contains(claimed, tr) {
				t.Errorf("%s.%s: %s says that %s is %t, but the code makes it %t.\n  %s\n  Mend whichever is wrong. "+
					"If the field has its effect only beside another, or only with some values, add to bases or to samples.",
					of, path, tableName, tr, !measured, measured, advice[tr])
			}
		}
		if !classified {
			t.Errorf("%s.%s is not classified. Answer each question, make the code agree, "+
				"and add a row to %s with the traits that are true:%s", of, path, tableName, &questions)
		}
	}
	for path := range table {
		if !slices.Contains(paths, path) {
			t.Errorf("%s has a row for %s, which is no field of %s; remove the row", tableName, path, of)
		}
	}
}

// probe measures whether the field at a path has a trait.
type probe[T any] func(path string) bool

// changes finds the fields whose value makes a difference to f, in any of the bases. An empty result is none.
func changes[T any](bases []T, f func(T) string) probe[T] {
	return func(path string) bool {
		return slices.ContainsFunc(bases, func(base T) bool {
			results := map[string]bool{}
			for _, variant := range variants(base, path) {
				results[f(variant)] = true
			}
			delete(results, "")
			return len(results) > 1
		})
	}
}

// holds finds the fields that make f true when no other field is set.
func holds[T any](f func(T) bool) probe[T] {
	return func(path string) bool {
		var zero T
		return slices.ContainsFunc(variants(zero, path), f)
	}
}

// resolved is what the server makes of a spec and a Profile. It is empty if they cannot be resolved.
type resolved struct{ fingerprint, replay string }

func resolveWith(spec workspace.Spec, profile workspace.Profile) resolved {
	sources := resolve.InputSources{
		Workspace: &workspace.Workspace{UID: "uid", Spec: spec},
		Profiles:  []workspace.Profile{profile},
		Secrets:   map[string]workspace.Secret{},
		Outputs:   map[string]state.Outputs{},
	}
	for _, name := range []string{"a", "b"} {
		sources.Secrets[name] = workspace.Secret{Data: map[string]string{"a": name + "1", "b": name + "2"}}
		sources.Outputs[name] = state.Outputs{
			"a": {Value: []byte(`"` + name + `3"`)},
			"b": {Value: []byte(`"` + name + `4"`)},
		}
	}
	in, blocker := sources.Inputs()
	if blocker != nil {
		return resolved{}
	}
	return resolved{fingerprint: fingerprintOf(in), replay: asJSON(in.ForReplay(sources.Sync().TimeLimit()))}
}

func fingerprintOf(in run.Inputs) string {
	code, credentials := in.Fingerprinted()
	return asJSON(code) + asJSON(credentials)
}

func refTo(ref workspace.Ref) map[string]workspace.Ref { return map[string]workspace.Ref{"a": ref} }

func asJSON[T any](value T) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

// fieldPaths lists the fields of a struct, going down into the structs that its fields hold in any way.
func fieldPaths(of reflect.Type) (paths []string) {
	for field := range of.Fields() {
		inner := field.Type
		for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, inner.Kind()) {
			inner = inner.Elem()
		}
		if inner.Kind() != reflect.Struct || inner == reflect.TypeFor[time.Time]() {
			paths = append(paths, field.Name)
			continue
		}
		for _, path := range fieldPaths(inner) {
			paths = append(paths, field.Name+"."+path)
		}
	}
	return paths
}

// variants returns copies of base that differ only in the field at the path.
func variants[T any](base T, path string) (all []T) {
	for _, value := range with(reflect.ValueOf(base), strings.Split(path, ".")) {
		all = append(all, value.Interface().(T))
	}
	return all
}

// with returns a copy of value for each sample of the field at the path. A copy's map or list on the way to that
// field has one element.
func with(value reflect.Value, path []string) (copies []reflect.Value) {
	of := value.Type()
	if of == reflect.TypeFor[json.RawMessage]() {
		return valuesOf(of, json.RawMessage(`"a"`), json.RawMessage(`"b"`))
	}
	if of == reflect.TypeFor[time.Time]() {
		return valuesOf(of, time.Time{}, time.Unix(1, 0))
	}
	add := func(inner reflect.Value, path []string, put func(into, inner reflect.Value)) {
		for _, changed := range with(inner, path) {
			into := reflect.New(of).Elem()
			put(into, changed)
			copies = append(copies, into)
		}
	}
	switch of.Kind() {
	case reflect.Struct:
		add(value.FieldByName(path[0]), path[1:], func(into, field reflect.Value) {
			into.Set(value)
			into.FieldByName(path[0]).Set(field)
		})
	case reflect.Pointer:
		add(orZero(value.Elem(), of.Elem()), path, func(into, target reflect.Value) {
			into.Set(reflect.New(of.Elem()))
			into.Elem().Set(target)
		})
	case reflect.Slice:
		add(reflect.Zero(of.Elem()), path, func(into, element reflect.Value) { into.Set(reflect.Append(into, element)) })
	case reflect.Map:
		key := reflect.ValueOf("a").Convert(of.Key())
		add(orZero(value.MapIndex(key), of.Elem()), path, func(into, element reflect.Value) {
			into.Set(reflect.MakeMap(of))
			into.SetMapIndex(key, element)
		})
	default:
		return samples(of)
	}
	return copies
}

func orZero(value reflect.Value, of reflect.Type) reflect.Value {
	if value.IsValid() {
		return value
	}
	return reflect.Zero(of)
}

// samples returns values for a field. The texts include a valid value or two of each kind that is parsed.
func samples(of reflect.Type) []reflect.Value {
	switch of.Kind() {
	case reflect.Bool:
		return valuesOf(of, false, true)
	case reflect.String:
		return valuesOf(of, "", "a", "b", "1m", "s3", "azurerm", "profile", "hosted", "git::https://example.com/other",
			"terraform {\n  backend \"pg\" {\n    schema_name = \"__FURROW_STATE_KEY__\"\n  }\n}\n")
	}
	return valuesOf(of, 0, 1, 2)
}

func valuesOf[V any](of reflect.Type, values ...V) (converted []reflect.Value) {
	for _, value := range values {
		converted = append(converted, reflect.ValueOf(value).Convert(of))
	}
	return converted
}
