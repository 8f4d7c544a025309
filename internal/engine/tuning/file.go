package tuning

import (
	"fmt"

	"github.com/tutti/tutti/internal/base/limitfile"
)

// MaxFileBytes is room for some ten thousand rules.
const MaxFileBytes = 1 << 20

// Read returns the table in a file.
func Read(path string) (*Table, error) {
	data, err := limitfile.Read(path, MaxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read the tuning file %s: %w; name one that 'tutti tune' wrote", path, err)
	}
	return Parse(path, data)
}
