package tuning

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/tutti/tutti/internal/base/atomicfile"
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

const legend = "# collective, from and below (bytes in a block), algorithm. The first rule that can do a call wins."

// Save adds to the tuning file at path, or makes one. Where several have a rule for a call, that of fresh is kept,
// or else the file's, or else that of fallback. Either table may be nil.
func Save(path string, fresh, fallback *Table) error {
	defer atomicfile.Lock(path)()
	old, err := readOld(path)
	if err != nil {
		return err
	}
	if old == nil {
		old = fallback.clone()
		old.First.Beside = cmp.Or(old.First.Beside, legend)
	}
	text := fresh.over(fallback.under(old)).Text()
	if len(text) > MaxFileBytes {
		return fmt.Errorf("cannot write %s: it would be too long to load; remove some of its sections, or name another file", path)
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
}

// CheckSave reports why [Save] would fail, so that nothing need be measured first.
func CheckSave(path string) error {
	if _, err := readOld(path); err != nil {
		return err
	}
	return atomicfile.Check(path)
}

// readOld returns the table at path, or nil if there is nothing there that writing would destroy.
func readOld(path string) (*Table, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 || atomicfile.IsStream(path) {
		return nil, nil
	}
	old, err := Read(path)
	if err != nil {
		return nil, fmt.Errorf("will not overwrite %s, which does not load as tuning; remove it, or name another file (%w)", path, err)
	}
	return old, nil
}
