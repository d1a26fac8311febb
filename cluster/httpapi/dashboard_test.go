package httpapi_test

import (
	"context"
	"flag"
	"os"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/httpapi"
	"github.com/sluice/sluice/cluster/internal/clustertest"
)

var screenshot = flag.String("screenshot", "", "save a picture of the dashboard in this PNG file")

// A page is a tab of headless Chromium.
type page struct {
	t   *testing.T
	ctx context.Context
}

func newPage(t *testing.T) page {
	t.Helper()
	clustertest.Need(t, "chromium")
	ctx, stop := context.WithTimeout(context.Background(), 2*clustertest.Patience)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	return page{t, ctx}
}

func (p page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	require.NoError(p.t, chromedp.Do(p.ctx, actions...))
}

// shows waits until the visible elements that a selector finds have text that matches pattern.
func (p page) shows(selector, pattern string) {
	p.t.Helper()
	clustertest.Eventually(p.t, func(c *assert.CollectT) {
		text, err := chromedp.Run(p.ctx, chromedp.Evaluate[string](
			"[...document.querySelectorAll(`"+selector+"`)].filter(e => e.checkVisibility()).map(e => e.innerText).join('|')"))
		require.NoError(c, err)
		assert.Regexp(c, pattern, text)
	})
}

func TestDashboard(t *testing.T) {
	t.Parallel()
	p := newPage(t)
	client := serve(t, clustertest.StartNodes(t, 3, cluster.NodeConfig{})[0], httpapi.Config{Token: "sesame"})
	submit := func(name string, args ...string) string {
		job, err := client.Submit(t.Context(), cluster.Submission{Job: name, Args: args, Parallelism: 3})
		require.NoError(t, err)
		return job.ID
	}

	p.do(chromedp.EmulateViewport(1280, 560), chromedp.Navigate(client.URL), chromedp.SendKeys(chromedp.ID("token"), "sesame\r"))
	p.shows("#health", "3 of 3 nodes up")

	const markup = `<img src=x><b>bold</b>`
	submit("fail", "--error="+markup)
	p.shows("#job-error", markup)
	p.shows("#job-args", markup)

	// The slow sink stands out, and all before it is held back.
	id := submit("slow")
	p.shows(".vertex .badge", `^held back\|held back\|bottleneck$`)
	p.shows(".vertex .share", `^([5-9]\d|100)%\|([5-9]\d|100)%\|0%$`)
	p.shows("[data-verdict=bottleneck] tbody", `store\s+[\d.]+K?/s`)
	if *screenshot != "" {
		p.shows("#job-facts", ` 1\d s`) // by now the rates are steady
		picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(*screenshot, picture, 0o600))
	}

	p.do(chromedp.Evaluate[chromedp.Void]("window.confirm = () => true; undefined"), chromedp.Click(chromedp.ID("cancel")))
	p.shows("#job-state", "cancelled")
	job, err := client.Job(t.Context(), id)
	require.NoError(t, err)
	assert.Equal(t, cluster.StateCancelled, job.State)

	submit("slow", "--sink="+markup)
	p.do(chromedp.Navigate(client.URL))
	p.shows("[data-verdict=bottleneck] .name", markup)
	p.shows("#diagnosis", markup)
}
