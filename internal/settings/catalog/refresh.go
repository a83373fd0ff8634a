package catalog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/platform/textfile"
)

// Source is where [Refresh] finds LiteLLM's table, unless it is told of a mirror.
const Source = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json"

const (
	maxDownload   = 32 << 20 // The table has about 6 MB.
	downloadLimit = 2 * time.Minute
)

// Refresh downloads the table at source, or else at [Source], saves it in a home and
// says how many models it has. If it fails, what was there before stays in use.
func Refresh(ctx context.Context, home, source string) (int, error) {
	data, changed, err := download(ctx, cmp.Or(source, Source))
	if err != nil {
		return 0, err
	}
	entries, err := FromLiteLLM(bytes.TrimPrefix(data, []byte("\ufeff")), time.Now())
	if err != nil {
		return 0, err
	}
	text := Format(changed, "LiteLLM's table (MIT, Berri AI)", entries)
	if day := table(text).date(); day < builtIn.date() {
		return 0, fmt.Errorf("its data is from %s, and belay's own from %s", day, builtIn.date())
	}
	return len(entries), textfile.Replace(filepath.Join(home, savedName), text, 0o600)
}

// download also gives the time at which the document last changed, as far as that is known.
func download(ctx context.Context, source string) (data []byte, changed time.Time, err error) {
	defer func() {
		if wrapper, ok := errors.AsType[*url.Error](err); ok { // The wrapper quotes the URL, which may hold a token.
			err = wrapper.Err
		}
	}()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, changed, err
	}
	req.Header.Set("User-Agent", "belay")
	resp, err := (&http.Client{Transport: outbound.Transport(), Timeout: downloadLimit}).Do(req)
	if err != nil {
		return nil, changed, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, changed, fmt.Errorf("the source answered with HTTP %d", resp.StatusCode)
	}
	tooLarge := fmt.Errorf("it is over the limit of %d MiB", maxDownload>>20)
	if resp.ContentLength > maxDownload {
		return nil, changed, tooLarge
	}
	if data, err = io.ReadAll(io.LimitReader(resp.Body, maxDownload+1)); err != nil {
		return nil, changed, fmt.Errorf("the download was cut short: %w", err)
	}
	if len(data) > maxDownload {
		return nil, changed, tooLarge
	}
	changed = time.Now()
	if modified, err := http.ParseTime(resp.Header.Get("Last-Modified")); err == nil && modified.Before(changed) {
		changed = modified
	}
	return data, changed, nil
}
