package docs

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/bootstrap"
)

var (
	tutorialFile    = regexp.MustCompile("(?s)```go\n(// (\\S+\\.go)\n.*?)```")
	tutorialSession = regexp.MustCompile("(?s)```console\n\\$ (go run|go test|tutti run -n (\\d+)) \\./(\\w+)\n(.*?)```")
	testFunction    = regexp.MustCompile(`(?m)^func (Test\w+)`)
)

func TestTheTutorialsProgramsPrintWhatItShows(t *testing.T) {
	t.Parallel()
	page := readPage(t, "tutorial.md")
	files, sessions := tutorialFile.FindAllStringSubmatch(page, -1), tutorialSession.FindAllStringSubmatch(page, -1)
	require.NotEmpty(t, sessions)
	require.Len(t, files, strings.Count(page, "```go\n"), "each block of Go must begin with the name of its file")
	require.Len(t, sessions, strings.Count(page, "```console\n"), "a command is of a kind that this test cannot run")
	binary := buildTutorial(t, files)

	for _, session := range sessions {
		command, ranks, folder, shown := session[1], session[2], session[3], session[4]
		t.Run(command+" "+folder, func(t *testing.T) {
			var printed string
			switch command {
			case "go test":
				printed, shown = runProgram(t, binary, "test "+folder), "PASS\n"
			case "go run":
				printed = runProgram(t, binary, folder)
			default:
				printed = runJob(t, binary, folder, ranks)
			}
			assert.Equal(t, shown, printed)
		})
	}
}

// buildTutorial links all the programs and tests into one binary, since linking is most of the cost.
// Each folder becomes a package below this one, in an overlay. The variable PROGRAM picks what runs.
func buildTutorial(t *testing.T, files [][]string) (binary string) {
	t.Helper()
	dir, overlay := t.TempDir(), map[string]string{}
	add := func(name, source string) {
		file := filepath.Join(dir, strconv.Itoa(len(overlay)))
		require.NoError(t, os.WriteFile(file, []byte(source), 0o600))
		overlay[filepath.Join("tour", name)] = file
	}
	var imports, cases strings.Builder
	for _, file := range files {
		source, name, folder := file[1], file[2], path.Dir(file[2])
		if strings.HasSuffix(name, "_test.go") {
			fmt.Fprintf(&cases, "case %q: testing.Main(regexp.MatchString, []testing.InternalTest{", "test "+folder)
			for _, test := range testFunction.FindAllStringSubmatch(source, -1) {
				fmt.Fprintf(&cases, "{Name: %q, F: %s.%[1]s},", test[1], folder)
			}
			cases.WriteString("}, nil, nil)\n")
		} else {
			fmt.Fprintf(&imports, "%q\n", "github.com/tutti/tutti/docs/tour/"+folder)
			fmt.Fprintf(&cases, "case %q: %[1]s.Main()\n", folder)
		}
		asLibrary := strings.NewReplacer("package main", "package "+folder, "func main()", "func Main()")
		add(strings.Replace(name, "_test.go", "_tests.go", 1), asLibrary.Replace(source))
	}
	add("main.go", fmt.Sprintf(`package main
		import ("os"; "regexp"; "testing"; %s)
		func main() { switch os.Getenv("PROGRAM") { %s default: panic("the tutorial has no such program") } }`, &imports, &cases))

	listing, err := json.Marshal(map[string]any{"Replace": overlay})
	require.NoError(t, err)
	listingFile, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "tour.exe")
	require.NoError(t, os.WriteFile(listingFile, listing, 0o600))
	out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-overlay", listingFile, "-o", binary, "./tour").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return binary
}

// runJob starts the ranks with the variables that the launcher sets, which saves building it.
// It returns their output in the order of the ranks.
func runJob(t *testing.T, binary, program, ranks string) string {
	t.Helper()
	size, err := strconv.Atoi(ranks)
	require.NoError(t, err)
	service, err := bootstrap.Listen("")
	require.NoError(t, err)
	defer func() { assert.NoError(t, service.Close()) }()
	id, err := service.NewID()
	require.NoError(t, err)

	outputs := make([]string, size)
	var running sync.WaitGroup
	for rank := range size {
		running.Go(func() {
			outputs[rank] = runProgram(t, binary, program, "TUTTI_ID="+id.Text(), "TUTTI_SIZE="+ranks, "TUTTI_RANK="+strconv.Itoa(rank))
		})
	}
	running.Wait()
	return strings.Join(outputs, "")
}

func runProgram(t *testing.T, binary, program string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary)
	cmd.Env = append([]string{"PROGRAM=" + program}, env...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Errorf("%s: %v\n%s", program, err, &stderr) // not Fatal, since ranks run on goroutines of their own
	}
	return string(out)
}
