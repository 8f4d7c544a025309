package profile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tutti/tutti/internal/base/atomicfile"
)

// Output names the files to write. An empty name stands for none.
type Output struct {
	Profile, Timeline string
}

// Wanted reports whether there are any.
func (o Output) Wanted() bool { return o != Output{} }

// Settle checks that the files can be written, and returns names that stay right if the program changes its directory.
func (o Output) Settle() (_ Output, err error) {
	for _, path := range []*string{&o.Profile, &o.Timeline} {
		if *path != "" && err == nil {
			if err = cmp.Or(atomicfile.Check(*path), checkReplaceable(*path)); err == nil {
				*path, err = filepath.Abs(*path)
			}
		}
	}
	if err == nil && o.Wanted() && o.Profile == o.Timeline {
		err = errors.New("the profile and the timeline are both " + o.Profile + "; give each a file of its own")
	}
	return o, err
}

// checkReplaceable refuses to overwrite a file that is no profile. If the value of a flag is forgotten,
// the next argument is taken for it, and that is the program or its source.
func checkReplaceable(path string) error {
	if strings.EqualFold(filepath.Ext(path), ".json") || atomicfile.IsStream(path) {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil //nolint:nilerr // There is nothing to lose, or Check says what is wrong.
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, 100))
	if len(head) == 0 || bytes.Contains(head, []byte(`"`+Format+`"`)) || bytes.Contains(head, []byte(`"traceEvents"`)) {
		return nil
	}
	return fmt.Errorf("will not overwrite %s, which is no profile or timeline; remove it, or name another file, such as job.json", path)
}

// canRewrite is false for a stream, which would get one copy after another.
func (o Output) canRewrite() bool {
	return !atomicfile.IsStream(o.Profile) && !atomicfile.IsStream(o.Timeline)
}

func (o Output) write(size int, ranks []*update) error {
	var profileErr, timelineErr error
	if o.Profile != "" {
		profileErr = atomicfile.Write(o.Profile, func(w io.Writer) error { return writeProfile(w, size, ranks) })
	}
	if o.Timeline != "" {
		timelineErr = atomicfile.Write(o.Timeline, func(w io.Writer) error { return writeTimeline(w, ranks) })
	}
	return cmp.Or(profileErr, timelineErr)
}

// writeProfile writes a [Job] a rank at a time, each on a line, since all together can be large.
func writeProfile(w io.Writer, size int, ranks []*update) error {
	list := beginList(w, fmt.Sprintf(`"format":%q,"version":%d,"size":%d,"ranks"`, Format, Version, size))
	for _, u := range ranks {
		list.add(u.Rank)
	}
	return list.end()
}

// A jsonList writes an object whose last member is a long list. It keeps the first error.
type jsonList struct {
	w         io.Writer
	separator string
	err       error
}

func beginList(w io.Writer, upToList string) *jsonList {
	_, err := fmt.Fprintf(w, "{%s:[", upToList)
	return &jsonList{w: w, separator: "\n", err: err}
}

func (l *jsonList) add(item any) {
	text, err := json.Marshal(item)
	if l.err = cmp.Or(l.err, err); l.err == nil {
		_, l.err = fmt.Fprintf(l.w, "%s%s", l.separator, text)
	}
	l.separator = ",\n"
}

func (l *jsonList) end() error {
	_, err := io.WriteString(l.w, "\n]}\n")
	return cmp.Or(l.err, err)
}
