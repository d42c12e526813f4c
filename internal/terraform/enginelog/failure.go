package enginelog

import (
	"fmt"
	"regexp"
	"strings"
)

// MaxMessageLength is the most characters in the message of Digest.Failure.
const MaxMessageLength = 500

func anyOf(before string, alternatives ...string) *regexp.Regexp {
	return regexp.MustCompile(before + "(?:" + strings.Join(alternatives, "|") + ")")
}

// terminalSummary matches the errors that lie in the configuration or its variables, which a retry cannot cure. The
// engines give errors no codes, so only known wordings match: a needless retry costs less than a missed retry.
var terminalSummary = anyOf(`(?i)^`,
	// Syntax.
	`Argument or block definition required`, `Argument definition required`, `Attribute redefined`, `Unclosed `,
	`Unterminated `,
	`Unbalanced parentheses`, `Extra characters after `, `Extraneous `,
	`Unexpected (?:end of|"?\w+"? (?:block|directive))`, `Root value must be object`,
	`Missing (?:newline|item separator|attribute|argument separator|key/value|false expression|expression|name `+
		`for|close brac|brace|value|map element|property|JSON)`,
	`Invalid (?:expression|character|escape sequence|multi-line string|string literal|number literal|block `+
		`definition|single-argument|argument name|'for' |JSON|template)`,
	`Invalid (?:start of value|array value|object property name)`, `Trailing comma in `, `Mismatched brac`,
	`Missing object value`,
	// Blocks and arguments.
	`Unsupported (?:argument|attribute|block type|operator)`, `Missing required (?:argument|attribute|provider)`,
	`Duplicate `, `Reserved `,
	`(?:Insufficient|Too many) \w+ blocks`, `Incorrect attribute value type`, `Conflicting configuration arguments`,
	`Invalid (?:resource type|data source|combination of|or unknown key|Attribute (?:Value|Combination)|Configuration `+
		`for Read-Only)`,
	`Invalid (?:\w+ name|type specification|quoted type|version constraint|module source|provider source|backend `+
		`type|depends_on|address)`,
	`Value for unconfigurable attribute`, `expected .+ to be `, `Unreadable module directory`, `No configuration files`,
	`Provider configuration not present`, `Module is incompatible with`, `Unsupported backend type`,
	// References and expressions.
	`Reference to (?:undeclared|undefined|"?\w+"? in non)`,
	`Invalid (?:reference|index|operand|function argument|for_each|count|dynamic for_each|attribute)`,
	`Cycle: `, `Self-referential`, `Variables not allowed`, `Function calls not allowed`, `Call to unknown function`,
	`Error in function call`,
	`(?:Not enough|Too many) function arguments`, `Inconsistent conditional`, `Incorrect (?:condition|key) type`,
	`Missing resource instance key`,
	`Unexpected resource instance key`, `Output refers to sensitive values`,
	// Variables.
	`No value for required variable`, `Required variable not set`,
	`Invalid (?:default )?value for (?:input )?variable`, `Value for undeclared variable`,
	// Versions and guards.
	`Unsupported \w+ Core version`, `Incompatible module`, `Inconsistent dependency lock file`,
	`(?:Resource )?Instance cannot be destroyed`,
)

// terminalDetail tells apart errors of init that share a summary with a failed download.
var terminalDetail = anyOf(``,
	`match any of the checksums (?:previously )?recorded in the dependency lock file`,
	`does not match configured version constraint`,
	`no available releases match the given constraints`,
	`does not have a provider named`,
)

// followOn matches the errors that the engines add when they cannot read a file, and may list before the cause.
var followOn = anyOf(`^`, `No value for required variable`, `Root value must be object`)

// explains reports whether d, which came later, is the likely cause of first.
func (d *Diagnostic) explains(first *Diagnostic) bool {
	return followOn.MatchString(first.Summary) && !followOn.MatchString(d.Summary) && d.terminal()
}

var throttling = anyOf(`\b`,
	// AWS. LimitExceeded alone is a quota, which waiting does not lift.
	`Throttling(?:Exception)?:`, `ThrottlingException`, `\w*Throttled(?:Exception)?\b`, `RequestLimitExceeded`,
	`SlowDown\b`,
	`ProvisionedThroughputExceededException`, `PriorRequestNotComplete`,
	// Google.
	`(?:r|userR)ateLimitExceeded`, `RATE_LIMIT_EXCEEDED`, `Quota exceeded for quota metric`,
	// Azure, and HTTP at large.
	`TooManyRequests`, `(?i:too many requests|rate (?:limit )?exceeded)`,
	`(?i:(?:status|status ?code|code|error|http|response)"?[ :=]{1,3}429\b)`,
)

func (d *Diagnostic) terminal() bool {
	return terminalSummary.MatchString(d.Summary) || terminalDetail.MatchString(d.words())
}

func (d *Diagnostic) throttled() bool { return !d.terminal() && throttling.MatchString(d.words()) }

func (d *Diagnostic) words() string { return unwrap(d.Summary + " " + d.Detail) }

func unwrap(text string) string { return strings.Join(strings.Fields(text), " ") }

// brief returns the place, the address, the summary and the first paragraph of the detail.
func (d *Diagnostic) brief() string {
	var parts []string
	if d.Range != nil {
		parts = append(parts, fmt.Sprintf("%s:%d", d.Range.Filename, d.Range.Start.Line))
	}
	paragraph, _, _ := strings.Cut(strings.TrimSpace(d.Detail), "\n\n")
	for _, part := range []string{d.Address, unwrap(d.Summary), unwrap(paragraph)} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	runes := []rune(strings.Join(parts, ": "))
	if len(runes) > MaxMessageLength {
		runes = append(runes[:MaxMessageLength-1], '…')
	}
	return string(runes)
}
