// Package readable writes JSON for a model or a person to read.
package readable

import (
	"encoding/json"
	"strings"
)

// JSON encodes a value as encoding/json does, but leaves &, < and > as they are.
// A model would copy their escapes, as in a URL's query.
func JSON(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}
