package docs

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryMessageOnTheTroubleshootingPageExists(t *testing.T) {
	var source strings.Builder
	module, literal := os.DirFS(".."), regexp.MustCompile(`"(\\.|[^"\n])*"`)
	require.NoError(t, fs.WalkDir(module, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(module, path)
		source.WriteString(strings.Join(literal.FindAllString(string(text), -1), "\n"))
		return err
	}))
	var missing []string
	rows := regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(readPage(t, "troubleshooting.md"), -1)
	for _, row := range rows {
		if !strings.Contains(source.String(), row[1]) {
			missing = append(missing, row[1])
		}
	}
	require.NotEmpty(t, rows)
	assert.Empty(t, missing)
}
