package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// inStream stands for the status of an error that interrupts a stream.
const inStream = 0

// failure is what a server said went wrong.
type failure struct {
	status  int    // from HTTP, or from the error itself inside a successful reply
	message string // for people
	codes   string // the fields meant for programs, in lower case
	text    string // codes and message, in lower case
}

// parseFailure reads the many shapes of an error body. It picks fields out
// because some bodies quote the request, whose words must not be classified.
func parseFailure(status int, body []byte) failure {
	f := failure{status: status}
	if fields := errorObject(body); fields != nil {
		f.message = describe(fields)
		metadata, _ := fields["metadata"].(map[string]any) // OpenRouter
		codes := []any{fields["code"], fields["type"], fields["status"], fields["details"], metadata["error_type"], metadata["provider_code"]}
		if raw, ok := metadata["raw"].(string); ok {
			codes = append(codes, errorObject([]byte(raw))["code"])
		}
		f.codes = strings.ToLower(fmt.Sprintln(codes...))
		if code, _ := strconv.Atoi(fmt.Sprint(fields["code"])); status < 300 && code >= 400 && code < 600 {
			f.status = code
		}
	}
	f.message = cmp.Or(f.message, summarize(body))
	f.text = f.codes + strings.ToLower(f.message)
	return f
}

// errorObject finds the error in a body, which may wrap it in an array, in an
// "error" field, in both or in neither.
func errorObject(body []byte) map[string]any {
	var value any
	if json.Unmarshal(body, &value) != nil {
		return nil
	}
	if list, ok := value.([]any); ok && len(list) > 0 {
		value = list[0]
	}
	outer, _ := value.(map[string]any)
	if inner, ok := outer["error"].(map[string]any); ok {
		return inner
	}
	return outer
}

func describe(fields map[string]any) string {
	var found []string
	metadata, _ := fields["metadata"].(map[string]any)
	// OpenRouter's own message is generic, and the cause is in metadata.raw.
	for _, value := range []any{fields["error"], fields["message"], fields["detail"], metadata["raw"]} {
		switch value := value.(type) {
		case string:
			if value != "" {
				found = append(found, value)
			}
		case []any: // a list of validation errors
			for _, item := range value {
				if item, ok := item.(map[string]any); ok && item["msg"] != nil {
					found = append(found, fmt.Sprint(item["loc"], " ", item["msg"]))
				}
			}
		}
	}
	return strings.Join(found, ": ")
}

// summarize describes a body of unknown shape.
func summarize(body []byte) string {
	body = bytes.TrimSpace(body)
	if !bytes.HasPrefix(body, []byte("<")) {
		return string(body)
	}
	if title := regexp.MustCompile(`(?i)<title[^>]*>([^<]+)`).FindSubmatch(body); title != nil {
		return `an HTML page titled "` + string(bytes.TrimSpace(title[1])) + `"`
	}
	return "an HTML page"
}
