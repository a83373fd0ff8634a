package acpagent

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/coder/acp-go-sdk"
)

// maxMessage is the SDK's limit on a line, at which it would hang up.
const maxMessage = 10 << 20

// methodTooLarge stands in for the method of a request over the limit.
const methodTooLarge = "_belay/too_large"

func tooLarge() *acp.RequestError {
	return acp.NewRequestError(codeInvalid, fmt.Sprintf("the message is over the limit of %d MiB", maxMessage>>20), nil)
}

// copyMessages copies lines. It replaces a line that is too long with a short message that fails.
func copyMessages(w io.Writer, in io.Reader) error {
	r := bufio.NewReaderSize(in, maxMessage-1)
	for {
		line, err := r.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			line = standIn(line)
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = r.ReadSlice('\n')
		}
		if _, writeErr := w.Write(line); err != nil || writeErr != nil {
			return errors.Join(err, writeErr)
		}
	}
}

// standIn reads the start of a message for its ID. If no ID is there, nobody can be told.
func standIn(start []byte) []byte {
	fields, d := map[any]json.RawMessage{}, json.NewDecoder(bytes.NewReader(start))
	for _, err := d.Token(); err == nil; {
		var value json.RawMessage
		name, _ := d.Token() // An error comes again for the value.
		err = d.Decode(&value)
		fields[name] = value
	}
	if fields["id"] == nil {
		return nil
	}
	m := map[string]any{"jsonrpc": "2.0", "id": fields["id"]}
	if _, isResponse := fields["result"]; isResponse {
		m["error"] = tooLarge()
	} else {
		m["method"] = methodTooLarge
	}
	line, _ := json.Marshal(m) // The ID has just been read as JSON.
	return append(line, '\n')
}

func (*agent) HandleExtensionMethod(_ context.Context, method string, _ json.RawMessage) (any, error) {
	if method == methodTooLarge {
		return nil, tooLarge()
	}
	return nil, acp.NewMethodNotFound(method)
}
