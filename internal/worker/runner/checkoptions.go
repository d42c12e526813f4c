package runner

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"
)

// inputOption matches the options that give a plan its variables, which a check must have too.
var inputOption = regexp.MustCompile(`^--?(var|var-file)(=|$)`)

// keepChecksWhole takes out of the environment every option that could narrow a check or blind it, such as
// -target or -refresh=false. A repair keeps the options that narrow it, but must look before it decides.
func (j *planJob) keepChecksWhole() {
	var keep func(option string) bool
	switch {
	case j.Whole:
		keep = func(option string) bool { return harmlessArg.MatchString(option) || inputOption.MatchString(option) }
	case j.Repair:
		keep = func(option string) bool { return !strings.HasPrefix(strings.TrimLeft(option, "-"), "refresh") }
	default:
		return
	}
	j.Inputs.Env = maps.Clone(j.Inputs.Env)
	for _, name := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_plan"} {
		kept, dropped := filterOptions(j.Inputs.Env[name], keep)
		if len(dropped) > 0 {
			j.Inputs.Env[name] = kept
			j.Notes = append(
				j.Notes,
				"This plan must see all drift, so it leaves out "+strings.Join(dropped, " and ")+" of "+name+".",
			)
		}
	}
}

// filterOptions splits text as the engines do. An option's value may be the word after it.
// It returns the text of those that are kept, and the names of the others.
func filterOptions(text string, keep func(option string) bool) (string, []string) {
	words, err := shellwords.Parse(text)
	if err != nil {
		return text, nil // The engine refuses it too.
	}
	var kept, dropped []string
	keeping, isValue := true, false
	for i, word := range words {
		if strings.HasPrefix(word, "-") && !isValue {
			name, _, joined := strings.Cut(word, "=")
			option := word
			isValue = !joined && slices.Contains(optionsWithValues, strings.TrimLeft(word, "-")) && i+1 < len(words)
			if isValue {
				option += "=" + words[i+1]
			}
			keeping = keep(option)
			if !keeping {
				dropped = append(dropped, name)
			}
		} else {
			isValue = false
		}
		if keeping {
			kept = append(kept, quoteWord(word))
		}
	}
	return strings.Join(kept, " "), dropped
}

var optionsWithValues = []string{
	"var", "var-file", "parallelism", "lock-timeout", "target", "exclude", "replace", "target-file", "exclude-file",
}

var plainWord = regexp.MustCompile(`^[\w./=:-]+$`)

func quoteWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
