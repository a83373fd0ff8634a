package web

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/screen"
	"github.com/belay/belay/model"
)

const (
	// maxBody bounds a body, both as it is sent and once it is unpacked.
	maxBody = 10 << 20

	// sniffed is how much of a body is read to tell what it is.
	sniffed = 8 << 10

	// maxExcerpt is how much is shown of what a server says about an error.
	maxExcerpt = 2000

	downloadHint = "download it with curl in bash"
)

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB; %s", maxBody>>20, downloadHint)

// present turns the last answer into the call's result.
func present(target *url.URL, answer *http.Response) (tool.Result, error) {
	result, err := readBody(target, answer)
	if answer.StatusCode/100 != 2 {
		return tool.Result{}, statusError(target, answer, result.Text)
	}
	if err != nil {
		return tool.Result{}, fmt.Errorf("%s could not be read: %w", target, err)
	}
	if result.Text == "" {
		result.Text = fmt.Sprintf("[%s answered %s, with no content]", target, status(answer))
	}
	return result, nil
}

// status leaves out the server's own words for its code.
func status(answer *http.Response) string {
	return strings.TrimSpace(fmt.Sprint(answer.StatusCode, " ", http.StatusText(answer.StatusCode)))
}

func statusError(target *url.URL, answer *http.Response, body string) error {
	text := fmt.Sprintf("%s answered HTTP %s.", target, status(answer))
	if after := answer.Header.Get("Retry-After"); after != "" {
		text += fmt.Sprintf(" Retry-After: %.40s.", after)
	}
	switch {
	case answer.Header.Get("Cf-Mitigated") == "challenge":
		text += " The site lets only browsers in."
	case answer.StatusCode == http.StatusUnauthorized, answer.StatusCode == http.StatusForbidden:
		text += " web_fetch sends no login; a command may have the user's."
	}
	if len(body) > maxExcerpt {
		body = strings.ToValidUTF8(body[:maxExcerpt], "") + "…"
	}
	return errors.New(strings.TrimSpace(text + "\n" + body))
}

// readBody goes by what a body holds, since servers often declare a wrong type or none.
func readBody(target *url.URL, answer *http.Response) (tool.Result, error) {
	unpacked, err := unpack(answer)
	if err != nil {
		return tool.Result{}, err
	}
	body := bufio.NewReaderSize(unpacked, sniffed)
	head, err := body.Peek(sniffed)
	if err != nil && !errors.Is(err, io.EOF) {
		return tool.Result{}, brokenOff(err)
	}
	kind := parseType(answer.Header.Get("Content-Type"), head)
	isImage := picture.Is(head)
	if !isImage && kind.isBinary(head) {
		return tool.Result{Text: describeBinary(target, answer, kind)}, nil
	}
	if answer.ContentLength > maxBody {
		return tool.Result{}, errTooLarge
	}
	data, err := io.ReadAll(body)
	if err != nil {
		return tool.Result{}, brokenOff(err)
	}
	if isImage {
		return readImage(target, data)
	}
	text, note := kind.decode(data)
	if kind.isHTML() && !isJSON(text) {
		text, err = markdown(text, target)
	}
	return tool.Result{Text: note + screen.Escape(text)}, err
}

// unpack gives the body without its compression. It fails with [errTooLarge] once either form passes the limit.
// Only gzip is asked for, but some servers send what they have.
func unpack(answer *http.Response) (io.Reader, error) {
	sent := bufio.NewReader(&bounded{source: answer.Body})
	if _, err := sent.Peek(1); errors.Is(err, io.EOF) {
		return sent, nil
	}
	var unpacked io.Reader
	var err error
	switch encoding := strings.ToLower(answer.Header.Get("Content-Encoding")); encoding {
	case "gzip", "x-gzip":
		unpacked, err = gzip.NewReader(sent)
	case "deflate":
		unpacked, err = zlib.NewReader(sent)
	case "zstd":
		unpacked, err = zstd.NewReader(sent, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxBody))
	case "br", "compress":
		err = fmt.Errorf("it is compressed with %s, which was not asked for; %s", encoding, downloadHint)
	default: // Some servers put a charset, or "none", in that header.
		unpacked = sent
	}
	return &bounded{source: unpacked}, err
}

// bounded is a reader that fails past [maxBody].
type bounded struct {
	source io.Reader
	read   int
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	b.read += n
	if b.read > maxBody {
		return 0, errTooLarge
	}
	return n, err
}

func brokenOff(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the answer broke off before its end")
	}
	return err
}

// isJSON is for the servers that call all that they send HTML.
func isJSON(text string) bool {
	text = strings.TrimSpace(text)
	return (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text))
}

func describeBinary(target *url.URL, answer *http.Response, kind contentType) string {
	size := ""
	if answer.ContentLength >= 0 && answer.Header.Get("Content-Encoding") == "" {
		size = fmt.Sprintf(", %d bytes", answer.ContentLength)
	}
	return fmt.Sprintf("[%s is binary (%.100s%s), and is not shown. To use it, %s.]", target, kind.media, size, downloadHint)
}

func readImage(target *url.URL, data []byte) (tool.Result, error) {
	p, err := picture.Fit(data)
	if err != nil {
		return tool.Result{}, fmt.Errorf("the image cannot be shown: %w", err)
	}
	text := fmt.Sprintf("%s is a %s image of %dx%d pixels.", target, p.Format, p.Full.X, p.Full.Y)
	if p.Shown != p.Full {
		text += fmt.Sprintf(" It is shown at %dx%d.", p.Shown.X, p.Shown.Y)
	}
	return tool.Result{Text: text, Images: []model.Image{p.Image}}, nil
}
