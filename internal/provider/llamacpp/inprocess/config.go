// Package inprocess runs a GGUF model inside belay, through llama.cpp's shared libraries. Only files
// behind the build tag yzma may touch those libraries, because the binding makes a binary dynamic.
package inprocess

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"strconv"
	"strings"
)

// Config says what to load and how. Models with equal configs share a loaded copy.
type Config struct {
	Lib  string // Lib is the folder that holds libllama.
	Path string // Path is the GGUF file.

	window      int32 // A window of 0 means the model's own, up to defaultWindow.
	threads     int32
	gpuLayers   int32 // A negative number means all layers.
	seed        int32 // A seed of -1 means a random seed.
	temperature float32
	template    string // template replaces the model's chat template.
}

// NewConfig reads llama-server's arguments, and refuses any that it cannot honour.
func NewConfig(lib, path string, args []string) (Config, error) {
	// Half the processors is about one thread a core; llama.cpp crawls with more.
	c := Config{Lib: lib, Path: path, threads: int32(max(1, runtime.GOMAXPROCS(0)/2)), gpuLayers: -1, seed: -1, temperature: 0.8}
	for len(args) > 0 {
		name, value, joined := strings.Cut(args[0], "=")
		args = args[1:]
		if !joined && len(args) > 0 {
			value, args = args[0], args[1:]
		}
		if err := c.set(name, value); err != nil {
			return Config{}, fmt.Errorf("llama argument %q: %w", name, err)
		}
	}
	return c, nil
}

func (c *Config) set(name, value string) (err error) {
	switch name {
	case "-c", "--ctx-size":
		c.window, err = number(value, 0, 1<<24)
	case "-t", "--threads":
		c.threads, err = number(value, 1, 512)
	case "-ngl", "--gpu-layers", "--n-gpu-layers":
		if value == "all" {
			value = "-1"
		}
		c.gpuLayers, err = number(value, -1, math.MaxInt32)
	case "-s", "--seed":
		c.seed, err = number(value, -1, math.MaxInt32)
	case "--temp", "--temperature":
		t, err := strconv.ParseFloat(value, 32)
		if err != nil || math.IsNaN(t) || t < 0 || t > 100 {
			return fmt.Errorf("%q is not a number from 0 to 100", value)
		}
		c.temperature = float32(t)
	case "--chat-template":
		c.template = value
		if value == "" {
			return errors.New("it needs a template's name")
		}
	default:
		return errors.New("in process there are only --ctx-size, --threads, --gpu-layers, --seed, --temp and --chat-template")
	}
	return err
}

func number(value string, least, most int64) (int32, error) {
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", value, least, most)
	}
	return int32(n), nil
}
