package gitauth

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
)

// passwordEnv configures git's credential helpers, after whatever environ configures in the same way.
//
// git applies every setting whose URL is a prefix of the repository's, in order. Each setting here first clears the
// list of helpers, so the longest prefix wins, and no helper of the worker's is asked to store the password.
func passwordEnv(remotes []remote, environ []string) ([]string, error) {
	inherited, _ := strconv.Atoi(lookup(environ, "GIT_CONFIG_COUNT")) // Without one there are no settings.
	var env []string
	helpers := map[string]string{}
	own := map[string]string{}
	for i, r := range slices.Backward(remotes) {
		username, password, err := r.login()
		if err != nil {
			return nil, fmt.Errorf("the credentials for %s: %w", r.url.Host, err)
		}
		if password == "" || r.origin() == "" {
			continue
		}
		variable := fmt.Sprintf("FURROW_GIT_LOGIN_%d", i)
		env = append(env, variable+"=username="+username+"\npassword="+password)
		answer := `printf '%s\n' "$` + variable + `"`
		// A token may be good for one repository only, so the others keep any login that the worker has for them.
		sibling := fmt.Sprintf("GIT_CONFIG_COUNT=%d GIT_TERMINAL_PROMPT=0 git credential fill 2>/dev/null || %s",
			inherited, answer)
		helpers[r.origin()] = sibling
		for dir := path.Dir(r.path); dir != "." && dir != "/"; dir = path.Dir(dir) {
			helpers[r.origin()+"/"+dir] = sibling
		}
		own[r.origin()+"/"+r.path] = answer
		own[r.origin()+"/"+r.path+".git"] = answer
	}
	if len(env) == 0 {
		return nil, nil
	}
	maps.Copy(helpers, own)
	count := inherited
	configure := func(key, value string) {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, key))
		env = append(env, fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, value))
		count++
	}
	for _, prefix := range slices.Sorted(maps.Keys(helpers)) {
		configure("credential."+prefix+".helper", "")
		configure("credential."+prefix+".helper", `!f() { test "$1" != get || `+helpers[prefix]+`; }; f`)
		// git-lfs otherwise asks by the host alone.
		configure("credential."+prefix+".useHttpPath", "true")
	}
	// The engine runs git in the root module, which could pose as a repository with settings of its own.
	configure("safe.bareRepository", "explicit")
	return append(env, "GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_COUNT="+strconv.Itoa(count)), nil
}
