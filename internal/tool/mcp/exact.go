package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// The SDK decodes numbers as float64, which changes a long ID, and drops the fields that it does
// not know. So each transport puts the JSON that must stay exact into the result's _meta, as text.
const exactKey = "belay/exact"

// keepExact changes a result that holds tools or structured content, and reports whether it did.
func keepExact(message jsonrpc.Message) bool {
	response, isResponse := message.(*jsonrpc.Response)
	var result map[string]json.RawMessage
	if !isResponse || json.Unmarshal(response.Result, &result) != nil {
		return false
	}
	exact := result["structuredContent"]
	delete(result, "structuredContent") // The SDK would refuse a number that is too large for a float64.
	if exact == nil && result["content"] == nil {
		exact = result["tools"]
	}
	if exact == nil {
		return false
	}
	// Neither can fail, as they encode what has just been decoded.
	result["_meta"], _ = json.Marshal(map[string]string{exactKey: string(exact)})
	response.Result, _ = json.Marshal(result)
	return true
}

// keptExact gives what [keepExact] put in a result, or nothing.
func keptExact(meta sdk.Meta) []byte {
	text, _ := meta[exactKey].(string)
	return []byte(text)
}

// exactMessage is [keepExact] for an encoded message. It gives nil if there is nothing to change.
func exactMessage(data []byte) []byte {
	message, err := jsonrpc.DecodeMessage(data)
	if err != nil || !keepExact(message) {
		return nil
	}
	data, _ = jsonrpc.EncodeMessage(message) // The message has just been decoded.
	return data
}

// exactEvents applies [keepExact] to a stream of server-sent events.
type exactEvents struct {
	in    *bufio.Reader
	ready bytes.Buffer
	err   error
}

func (e *exactEvents) Read(p []byte) (int, error) {
	for e.ready.Len() == 0 {
		if e.err != nil {
			return 0, e.err
		}
		e.readEvent()
	}
	return e.ready.Read(p)
}

// readEvent passes on an event that is over the limit as it is, for the SDK to refuse.
func (e *exactEvents) readEvent() {
	var event []byte
	for lineStart := 0; len(event) <= maxMessage; {
		piece, err := e.in.ReadSlice('\n')
		event = append(event, piece...)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		isBlank := len(bytes.TrimRight(event[lineStart:], "\r\n")) == 0
		e.err = err
		if err != nil || isBlank {
			event = exactEvent(event)
			break
		}
		lineStart = len(event)
	}
	e.ready.Write(event)
}

func exactEvent(event []byte) []byte {
	var data, otherLines []byte
	for line := range bytes.Lines(event) {
		if piece, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			data = append(data, piece...)
		} else {
			otherLines = append(otherLines, line...)
		}
	}
	data = exactMessage(data)
	if data == nil {
		return event
	}
	return bytes.Join([][]byte{[]byte("data: "), data, []byte("\n"), otherLines}, nil)
}
