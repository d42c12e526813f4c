package partial

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/terraform/tfmodule"
)

// Block is a block of either syntax, or a whole file.
type Block struct {
	Type   string
	Labels []string
	// Arguments has every definition of each name: an override file adds its own to those that it replaces.
	Arguments map[string][]hclsyntax.Expression
	Blocks    []*Block
}

func newBlock(kind string, labels []string) *Block {
	return &Block{Type: kind, Labels: labels, Arguments: map[string][]hclsyntax.Expression{}}
}

// Label returns the block's first label, or "".
func (b *Block) Label() string {
	if len(b.Labels) == 0 {
		return ""
	}
	return b.Labels[0]
}

func (b *Block) address() string { return strings.Join(append([]string{b.Type}, b.Labels...), ".") }

// Parse reads a configuration file. After an error, the block holds as much as could be read.
func Parse(filename string, src []byte) (*Block, error) {
	return parseFile(filename, src, asConfiguration)
}

// ParseValues reads a variable file. After an error, the block holds as much as could be read.
func ParseValues(filename string, src []byte) (*Block, error) {
	return parseFile(filename, src, asValues)
}

func parseFile(filename string, src []byte, mode jsonMode) (*Block, error) {
	file := newBlock("", nil)
	body, err := tfmodule.ParseBody(filename, src)
	if native, ok := body.(*hclsyntax.Body); ok {
		file.addNative(native)
		return file, err
	}
	if err != nil {
		return file, err
	}
	object, err := jsonExpression(src, mode)
	if err != nil {
		return file, err
	}
	file.addJSON(object, mode)
	return file, nil
}

func (b *Block) addNative(body *hclsyntax.Body) {
	for name, attribute := range body.Attributes {
		b.Arguments[name] = append(b.Arguments[name], attribute.Expr)
	}
	for _, block := range body.Blocks {
		nested := newBlock(block.Type, block.Labels)
		if block.Body != nil {
			nested.addNative(block.Body)
		}
		b.Blocks = append(b.Blocks, nested)
	}
}

// Config is the blocks of one module's files. Blocks with the same type and labels are joined into one.
type Config struct {
	Blocks    []*Block
	byAddress map[string]*Block
}

// Add adds the blocks of a file.
func (c *Config) Add(file *Block) {
	if c.byAddress == nil {
		c.byAddress = map[string]*Block{}
	}
	for _, block := range file.Blocks {
		joined, ok := c.byAddress[block.address()]
		// These have no name, and each has its own for_each.
		if !ok || block.Type == "import" || block.Type == "provider" {
			c.byAddress[block.address()] = block
			c.Blocks = append(c.Blocks, block)
			continue
		}
		for name, definitions := range block.Arguments {
			joined.Arguments[name] = slices.Concat(joined.Arguments[name], definitions)
		}
		joined.Blocks = append(joined.Blocks, block.Blocks...)
	}
}
