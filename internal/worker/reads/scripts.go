package reads

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/core/readset"
	"furrow/internal/terraform/partial"
)

const (
	// maxScript is the size of the largest file that is searched as a script.
	maxScript = 256 << 10
	// maxBases is how many directories a script's words are tried from. With more, any file that is added counts.
	maxBases = 64
)

// script is a block that has the worker run a program of the configuration's choice. A program can look for any file,
// and may not run in every job, so whatever its command names is counted.
type script struct {
	// dirs are the working directories that it may have, other than the root module, and from there.
	dirs []string
	// texts are its command, arguments and environment.
	texts []string
}

// scriptTypes matches the resources and data sources that run a program on the worker.
var scriptTypes = regexp.MustCompile(`^(external|local_command|toolbox_external|(shell|ansible|packer|ko)_\w+)$`)

func isScript(block *partial.Block) bool {
	switch {
	case block.Type == "provisioner":
		return block.Label() == "local-exec"
	case slices.Contains([]string{"resource", "data", "ephemeral", "action"}, block.Type):
		return scriptTypes.MatchString(block.Label())
	}
	return false
}

var workingDirArgument = regexp.MustCompile(`^(working_dir|working_directory|directory)$`)

func newScript(block *partial.Block, scope partial.Scope) script {
	var sc script
	sc.add(block, scope)
	return sc
}

func (sc *script) add(block *partial.Block, scope partial.Scope) {
	for _, name := range slices.Sorted(maps.Keys(block.Arguments)) {
		switch {
		case workingDirArgument.MatchString(name):
			sc.dirs = slices.Concat(sc.dirs, scope.Texts(block.Arguments[name]...))
		case name == "environment":
			sc.addEnvironment(block.Arguments[name], scope)
		case name != "depends_on" && name != "for_each" && name != "count":
			sc.texts = append(sc.texts, scope.Mentions(block.Arguments[name]...)...)
		}
	}
	for _, nested := range block.Blocks {
		sc.add(nested, scope.Nested(nested))
	}
}

func (sc *script) addEnvironment(definitions []hclsyntax.Expression, scope partial.Scope) {
	sc.texts = append(sc.texts, scope.Mentions(definitions...)...)
	for _, environment := range definitions {
		partial.Items(environment, func(name string, value hclsyntax.Expression) {
			for _, text := range scope.Texts(value) {
				sc.texts = append(sc.texts, name+"="+text)
			}
		})
	}
}

func (s *scan) addScripts() {
	if len(s.scripts) == 0 {
		return
	}
	r := &scriptReader{scan: s, bases: map[string]bool{}, starts: map[string]bool{}, words: map[string]bool{},
		searchedFiles: map[string]bool{}}
	r.addStart(s.job.Root)
	for _, sc := range s.scripts {
		r.addScript(sc)
	}
	for _, place := range s.opened {
		r.searchFile(place)
	}
	r.tryWords()
	if looksAnywhere(r.code.String()) {
		r.addAnyNewFile()
	}
}

// scriptReader takes the words of a job's scripts for paths. It does not know any language, nor where a script is
// when it uses a word. So it tries each word from each base: a directory that a script starts in, is kept in or names.
type scriptReader struct {
	*scan
	// starts are the bases of the first two kinds.
	bases, starts map[string]bool
	words         map[string]bool
	searchedFiles map[string]bool
	// code is all the texts that the words come from.
	code strings.Builder
}

func (r *scriptReader) addScript(sc script) {
	for _, dir := range sc.dirs {
		if partial.Known(dir) {
			r.addStart(r.reach(r.job.Root, dir))
			continue
		}
		l := r.listing(r.job.Root, regionOf(dir))
		r.addListing(readset.Listing{Dir: l.Dir, Deep: true})
		r.addStart(l.Dir)
	}
	for _, text := range sc.texts {
		r.addWords(text)
	}
}

func (r *scriptReader) addStart(dir string) {
	if dir != "" {
		r.starts[dir] = true
		r.addBase(dir)
	}
}

// addBase counts the files that are added in a base. Above the root module that is only done for the directory
// itself, or one script at the top of a repository would make every new file count.
func (r *scriptReader) addBase(dir string) {
	r.bases[dir] = true
	r.addListing(readset.Listing{Dir: dir, Deep: !r.isAboveRoot(dir)})
}

func (r *scriptReader) isAboveRoot(dir string) bool {
	return dir != r.job.Root && isWithin(r.job.Root, dir)
}

// scriptName matches the names of scripts that need no #! line, and of templates for them.
var scriptName = regexp.MustCompile(
	`(?i)(\.(sh|bash|zsh|py|rb|pl|js|mjs|ps1|mk)(\.\w*tm?pl)?|(^|/)(GNU)?makefile|(^|/)justfile)$`,
)

// searchFile takes in the words of a file, if it is a script.
func (r *scriptReader) searchFile(place string) {
	if r.searchedFiles[place] {
		return
	}
	r.searchedFiles[place] = true
	content, ok := r.read(place, maxScript)
	if ok && (scriptName.MatchString(place) || bytes.HasPrefix(content, []byte("#!"))) {
		r.addStart(path.Dir(place))
		r.addWords(string(content))
	}
}

func (r *scriptReader) addWords(text string) {
	r.code.WriteString(text + "\n")
	for _, word := range wordsOf(text) {
		r.words[word] = true
	}
}

// tryWords tries every word from every base, until that brings no more of either.
func (r *scriptReader) tryWords() {
	type attempt struct {
		base, word string
		fromStart  bool
	}
	tried := map[attempt]bool{}
	for count := -1; count < len(tried); {
		count = len(tried)
		if count > 0 && len(r.bases) > maxBases {
			r.addAnyNewFile()
			return
		}
		words := slices.Sorted(maps.Keys(r.words))
		for _, base := range slices.Sorted(maps.Keys(r.bases)) {
			for _, word := range words {
				if a := (attempt{base, word, r.starts[base]}); !tried[a] {
					tried[a] = true
					r.try(base, word)
				}
			}
		}
	}
}

func (r *scriptReader) try(base, word string) {
	rest, afterVariable := strings.CutPrefix(word, partial.Unknown+"/")
	switch {
	case afterVariable:
		r.tryAfterVariable(base, rest)
	case partial.Known(word):
		r.tryPath(base, word, strings.Contains(word, "/"))
	case strings.Contains(word, "/"):
		r.tryRegion(base, word)
	}
}

// tryAfterVariable tries the rest of a word such as $TOP/conf/app.yaml. The variable is most likely a base, or a
// directory above one.
func (r *scriptReader) tryAfterVariable(base, rest string) {
	first, _, _ := strings.Cut(rest, "/")
	if first == ".." || first == "." || !partial.Known(first) {
		r.try(base, "./"+rest)
		return
	}
	for dir := base; first != ""; dir = path.Dir(dir) {
		if r.exists(r.follow(dir, first).place) {
			r.try(dir, "./"+rest)
		} else if r.starts[base] {
			r.addPresence(r.reach(dir, first))
		}
		if dir == "." {
			break
		}
	}
}

// tryPath counts what a word names. One that does not look like a path is most often just a word.
func (r *scriptReader) tryPath(base, word string, looksLikePath bool) {
	found := r.follow(base, word)
	switch place := found.place; {
	case !r.exists(place) && !looksLikePath:
		// The base's listing sees it appear.
	case !r.isDir(place):
		r.addFile(r.take(found))
		r.searchFile(place)
	case isWithin(base, place) && !r.starts[base]:
		// To climb from each base in turn would always end at the top.
	case isWithin(r.job.Root, place) || r.starts[place] || r.configs[place] != nil || !looksLikePath && !r.starts[base]:
		r.addBase(r.take(found))
	default:
		r.addSubtree(r.take(found))
		r.bases[place] = true
	}
}

// tryRegion counts what a word with a variable or a wildcard may name.
func (r *scriptReader) tryRegion(base, word string) {
	area := regionOf(word)
	if area.start == "" {
		return
	}
	l := r.listing(base, area)
	r.addListing(l)
	r.computed = append(r.computed, l)
	if r.isOwn(l.Dir) && !isWithin(r.job.Root, l.Dir) && r.configs[l.Dir] == nil {
		for _, place := range r.filesIn(l, l.Dir) {
			r.addFile(r.reach(".", place))
		}
	}
}
