package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// codeNeedsVisit is the error of a call that a person must first open a URL for.
const codeNeedsVisit = -32042

// maxErrorData bounds what an error shows of the details that came with it.
const maxErrorData = 4000

// visit is a page that a server wants a person to open.
type visit struct{ Message, URL string }

func (v visit) String() string {
	return fmt.Sprintf("the server asks the user to open %.2000q: %.500q", v.URL, v.Message)
}

// failure says why a call failed, and whether it may have run. It is certain unless a lost connection would say more.
func (s *server) failure(err error) (certain bool, _ error) {
	notRun := func(why any) error {
		return fmt.Errorf("the call was not run: the MCP server %q: %v", s.def.Name, why)
	}
	if refused := refusalIn(err); refused != nil {
		return true, notRun(refused)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if op, ok := errors.AsType[*net.OpError](failed); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
			return true, notRun(op)
		}
		return false, fmt.Errorf("the call may have partly run: the MCP server %q: %w", s.def.Name, failed.Err)
	}
	answer, isAnswer := errors.AsType[*jsonrpc.Error](err)
	if !isAnswer {
		return false, fmt.Errorf("the call may have partly run: the MCP server %q: %w", s.def.Name, err)
	}
	var data struct{ Elicitations []visit }
	if answer.Code == codeNeedsVisit && json.Unmarshal(answer.Data, &data) == nil && len(data.Elicitations) > 0 {
		lines := []string{answer.Message}
		for _, v := range data.Elicitations {
			lines = append(lines, v.String())
		}
		return true, notRun(strings.Join(append(lines, "Give the user the address, and call again once they have been there."), "\n"))
	}
	if details, _ := decodeExact(answer.Data); details != nil {
		err = fmt.Errorf("%w: %.*s", err, maxErrorData, s.opts.Mask(string(encodePlain(details))))
	}
	return true, fmt.Errorf("the MCP server %q: %w", s.def.Name, err)
}
