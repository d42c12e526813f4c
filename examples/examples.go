// Package examples embeds the example documents and modules, so that `furrow demo` needs no checkout.
package examples

import "embed"

// Files holds one directory for each example.
//
//go:embed site/*.yaml site/page/*.tf site/page/*.tftpl aws/*.yaml aws/bucket/*.tf cli/*.tf
//go:embed pull-request/furrow/*.yaml pull-request/*/*.tf
var Files embed.FS
