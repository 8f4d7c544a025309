package report

import (
	"bytes"
	"encoding/base64"
	"html"
	"image"
	"image/color"
	"image/png"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/profile"
)

// pageOf also checks what must hold of any page: it has only our script and style, and links to nothing.
func pageOf(t *testing.T, s *Summary) string {
	var out strings.Builder
	require.NoError(t, s.WritePage(&out))
	page := out.String()
	for _, tag := range []string{"<script", "</script", "<style", "</style"} {
		require.Equal(t, 1, strings.Count(page, tag), tag)
	}
	require.Equal(t, strings.Count(page, ` href="data:image/svg&#43;xml;`), strings.Count(page, ` href="`))
	require.NotContains(t, page, ` src="`)
	return page
}

func submatches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// largeJob has each rank send to, and wait for, so many ranks that follow it.
func largeJob(ranks, peers int) *profile.Job {
	job := jobWaiting(make([]map[int]float64, ranks)...)
	for rank := range job.Ranks {
		r := &job.Ranks[rank]
		r.Wall, r.Records = time.Second, []profile.Record{record("alltoall", "collective", "", "bruck", 5, 64, 250*ms)}
		for peer := range ranks {
			if (peer+ranks-rank-1)%ranks < peers {
				r.Peers = append(r.Peers, profile.Peer{Rank: peer, SentBytes: 1e6, LinkBytes: int64(1e6 + 1000*rank + peer), Waited: ms})
			}
		}
	}
	return job
}

func TestPolicyAllowsOnlyThePagesOwnScriptAndStyle(t *testing.T) {
	page := pageOf(t, summaryOf(t, smallJob()))
	policy := html.UnescapeString(submatches(`Content-Security-Policy" content="(.*?)"`, page)[0])
	assert.True(t, strings.HasPrefix(policy, "default-src 'none'; img-src data:;"), policy)
	for _, tag := range []string{"script", "style"} {
		assert.Contains(t, policy, tag+"-src "+hashSource(submatches(`(?s)<`+tag+`>(.*)</`+tag+`>`, page)[0])+";")
	}
}

func TestNamesStayText(t *testing.T) {
	for _, name := range []string{`<script>x()</script>`, `</style><img src="x">`, `"onclick="x()`, `'><svg onload=x()>`, `</title>&amp;`} {
		page := pageOf(t, summaryOf(t, jobNamed(name)))
		assert.NotContains(t, page, name)
		assert.Contains(t, html.UnescapeString(page), "<summary><b>"+name+"</b>")
	}
}

func TestPageHasExactValues(t *testing.T) {
	page := pageOf(t, summaryOf(t, smallJob()))
	assert.Equal(t, []string{"0 2000000 1000000 0 ", "0 10240 0 0 ", "0 500000000 0 0 "}, submatches(`data-values="(.*?)"`, page))
	assert.Subset(t, submatches(`(?s)data-hover="(.*?)"`, page), []string{
		"2,113,152 B", "doubling: 2000 calls\nring: 2 calls",
		"rank 0 (left)\nallreduce: 500,000,000 ns\nsend: 100,000,000 ns\nthe rest: 400,000,000 ns",
		"rank 1 (right)\nwaiting that it caused: 500,000,000 ns",
		"from 1 KiB to under 2 KiB\nsend: 10\nreceive: 10", "from 8 B to under 16 B\nallreduce: 450,000,000 ns",
	})
}

func TestSendersAreRowsAndMoreIsDarker(t *testing.T) {
	data, err := base64.StdEncoding.DecodeString(submatches(`data:image/png;base64,(.*?)"`, heatMaps(smallJob())[0].Picture.SVG)[0])
	require.NoError(t, err)
	picture, err := png.Decode(bytes.NewReader(data))
	require.NoError(t, err)
	require.Equal(t, image.Rect(0, 0, 2, 2), picture.Bounds())
	light := func(from, to int) uint8 { return color.GrayModel.Convert(picture.At(to, from)).(color.Gray).Y }
	assert.IsDecreasing(t, []uint8{light(0, 0), light(1, 0), light(0, 1)})
}

func TestLargeJobsMakeSmallPages(t *testing.T) {
	for _, job := range []*profile.Job{largeJob(1, 0), largeJob(256, 255), largeJob(4096, 2)} {
		page := pageOf(t, summaryOf(t, job))
		assert.Less(t, len(page), 2<<20, job.Size)
		assert.Less(t, strings.Count(page, "<"), 5000, job.Size)
	}
}

func TestRanksAreGroupedBeyond256(t *testing.T) {
	page := pageOf(t, summaryOf(t, largeJob(601, 1)))
	own := strings.Fields(submatches(`data-values="(.*?)"`, page)[1])
	require.Len(t, own, 201*201)
	assert.Equal(t, []string{"2000000", "1000000", "0", "1000000"}, []string{own[0], own[1], own[2], own[200*201]})
	assert.Subset(t, submatches(`(?s)data-hover="(.*?)"`, page), []string{
		"ranks 3-5\nalltoall: 250,000,000 ns\nthe rest: 750,000,000 ns", "rank 600\nalltoall: 250,000,000 ns\nthe rest: 750,000,000 ns",
	})
}
