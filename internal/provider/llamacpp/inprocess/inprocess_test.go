package inprocess

import (
	"reflect"
	"strings"
	"testing"

	"github.com/belay/belay/model"
)

func TestArguments(t *testing.T) {
	got, err := NewConfig("lib", "m.gguf", strings.Fields("-c 1 --ctx-size=512 -t 3 -ngl 7 --temp 0 --seed -1 --chat-template gemma"))
	want := Config{Lib: "lib", Path: "m.gguf", window: 512, threads: 3, gpuLayers: 7, seed: -1, template: "gemma"}
	if err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	for args, name := range map[string]string{
		"-c 512 --lora a.gguf": "--lora", "--mlock": "--mlock", "-c": "-c", "-c -5": "-c", "--threads many": "--threads", "--temp NaN": "--temp",
	} {
		if _, err := NewConfig("", "", strings.Fields(args)); err == nil || !strings.Contains(err.Error(), `"`+name+`"`) {
			t.Errorf("%s gave %v, want a refusal that names %s", args, err, name)
		}
	}
}

func TestPieces(t *testing.T) {
	var got []model.Chunk
	var p pieces
	p.Emit = func(c model.Chunk) { got = append(got, c) }
	for _, piece := range []string{"<think>", "\n", "Hm", "</think>", "\n\n", "a\xf0\x9f", "\x99", "\x82", "\xff<think>", "\xc3"} {
		p.add(piece)
	}
	want := []model.Chunk{
		model.Start{Kind: model.Reasoning}, model.Delta{Text: "Hm"}, model.End{},
		model.Start{Kind: model.Text}, model.Delta{Part: 1, Text: "a"}, model.Delta{Part: 1, Text: "🙂"},
		model.Delta{Part: 1, Text: "\uFFFD<think>"}, model.End{Part: 1},
	}
	p.end()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
