package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^```.*?^```")
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

func pages(t *testing.T) []string {
	t.Helper()
	names, err := filepath.Glob("*.md")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	return names
}

// anchors returns those that GitHub makes of a page's headings.
func anchors(t *testing.T, name string) (all []string) {
	t.Helper()
	for _, found := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(readPage(t, name), ""), -1) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return all
}

func TestEveryLinkResolves(t *testing.T) {
	for _, name := range append(pages(t), "../README.md", "../CHANGELOG.md") {
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(readPage(t, name), ""), "")
		for _, found := range link.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(found[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(found[1], "#")
			target := name
			if file != "" {
				target = filepath.Join(filepath.Dir(name), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", name, found[1], err)
			} else if anchor != "" {
				assert.Contains(t, anchors(t, target), anchor, "%s links to %s", name, found[1])
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := readPage(t, "../README.md")
	for _, name := range pages(t) {
		assert.Regexp(t, `(?m)^\| \[[^]]+\]\(docs/`+regexp.QuoteMeta(name)+`\)`, readme)
	}
}
