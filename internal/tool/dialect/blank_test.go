package dialect

import (
	"testing"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

// can1357/oh-my-pi#2981
func TestAnEmptyStringIsLeftOutOnlyWhereItIsOptionalAndInvalid(t *testing.T) {
	const schema = `{"type":"object","required":["count"],"properties":{"count":{"type":"integer"},"name":{"type":"string"},` +
		`"selector":{"type":"string","pattern":"^[a-z]+=.+$"},"kind":{"type":"string","enum":["pod"]},"limit":{"type":"integer"},"any":{}}}`
	tools := []tool.Tool{{Tool: model.Tool{Name: "pods", Schema: []byte(schema)}}}
	got := new(Translator).Translate(Call{Tool: "pods", Arguments: `{"count":"","name":"","selector":"","kind":"","limit":"","any":"","other":""}`}, tools)
	if want := `{"count":"","name":"","any":"","other":""}`; got.Arguments != want {
		t.Errorf("got %s, want %s", got.Arguments, want)
	}
}
