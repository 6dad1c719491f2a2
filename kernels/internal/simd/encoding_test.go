package simd

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
	"github.com/tadpole/tadpole/kernels/internal/simd/neon"
	"github.com/tadpole/tadpole/kernels/internal/simd/x86"
)

// everyISA includes those that this processor cannot run.
var everyISA = []ISA{{"avx512", x86.AVX512}, {"avx2", x86.AVX2}, {"neon", neon.Target}}

// withDot holds the targets that add instructions for DotBytes.
var withDot = map[string]machine.Target{"avx512": x86.AVX512VNNI, "avx2": x86.AVX2VNNI, "neon": neon.DotProduct}

// TestEncodings has GNU as assemble the listing of each kernel in the suites, and objdump
// disassemble both that and our own bytes. The two must read alike.
func TestEncodings(t *testing.T) {
	if testing.Short() {
		t.Skip("runs binutils on many instructions")
	}
	for _, isa := range everyISA {
		t.Run(isa.Name(), func(t *testing.T) {
			tools := binutils{"x86_64-linux-gnu-", ".intel_syntax noprefix\n"}
			if isa.Name() == "neon" {
				tools = binutils{"aarch64-linux-gnu-", ".arch armv8.2-a+dotprod\n"}
			}
			if _, err := exec.LookPath(tools.prefix + "as"); err != nil && os.Getenv("CI") == "" {
				t.Skip(err)
			}
			t.Parallel()

			var listings, encodings strings.Builder
			seen, kernels := map[string]bool{}, 0
			collect := func(a *machine.Assembly) {
				listing := a.Listing()
				if !addsToCoverage(listing, seen) {
					return
				}
				kernels++
				id := fmt.Sprintf("%d_", kernels)
				// Zeros stand for the pool, and objdump passes over them.
				head := fmt.Sprintf("pool%s:\n.fill %d, 1, 0\nentry%s:\n", id, a.Entry, id)
				listings.WriteString(head + strings.NewReplacer("pool", "pool"+id, "loop", ".Lloop"+id, "skip", ".Lskip"+id).Replace(listing))
				encodings.WriteString(head + directives(isa, a.Code[a.Entry:]))
			}
			for _, suite := range suites {
				suite.run(&rig{T: t, isa: isa, collect: collect})
			}
			dotSuite(&rig{T: t, isa: ISA{isa.name, withDot[isa.name]}, collect: collect})

			want, got := tools.roundTrip(t, listings.String()), tools.roundTrip(t, encodings.String())
			if len(got) != len(want) || len(got) < len(seen) {
				t.Errorf("got %d instructions, want %d of %d shapes", len(got), len(want), len(seen))
			}
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("instruction %d is encoded as %q, and listed as %q", i, got[i], want[i])
				}
			}
			t.Logf("%d kernels, %d instructions, %d shapes", kernels, len(got), len(seen))
		})
	}
}

// addsToCoverage reports whether a listing has a new shape of instruction, with numbers told apart
// only by their count of digits.
func addsToCoverage(listing string, seen map[string]bool) bool {
	before := len(seen)
	for line := range strings.Lines(listing) {
		name, operands, _ := strings.Cut(strings.TrimSpace(line), " ")
		seen[name+strings.Map(func(c rune) rune {
			if c >= '0' && c <= '9' {
				return '0'
			}
			return c
		}, operands)] = true
	}
	return len(seen) > before
}

func directives(isa ISA, code []byte) string {
	var text []byte
	for len(code) > 0 {
		if isa.Name() == "neon" {
			text, code = fmt.Appendf(text, ".inst 0x%x\n", []byte{code[3], code[2], code[1], code[0]}), code[4:]
		} else {
			text, code = fmt.Appendf(text, ".byte %d\n", code[0]), code[1:]
		}
	}
	return string(text)
}

type binutils struct{ prefix, preamble string }

func (b binutils) run(t *testing.T, input, tool string, args ...string) string {
	var errors bytes.Buffer
	command := exec.CommandContext(t.Context(), b.prefix+tool, args...)
	command.Stdin, command.Stderr = strings.NewReader(input), &errors
	output, err := command.Output()
	if err != nil || errors.Len() > 0 {
		t.Fatalf("%s: %v\n%.2000s", tool, err, errors.String())
	}
	return string(output)
}

// roundTrip returns the instructions that objdump finds, but for padding. Lengths may differ between two
// right encodings, so a branch's target becomes the number of an instruction, and a constant's its symbol.
func (b binutils) roundTrip(t *testing.T, source string) []string {
	object := filepath.Join(t.TempDir(), "kernels.o")
	b.run(t, b.preamble+source, "as", "-o", object)

	var insts []string
	numbers := map[string]int{}
	for line := range strings.Lines(b.run(t, "", "objdump", "-d", "--no-show-raw-insn", object)) {
		address, text, ok := strings.Cut(strings.TrimSpace(line), ":\t")
		text = strings.Join(strings.Fields(strings.TrimPrefix(text, "{evex}")), " ")
		numbers[address] = len(insts)
		if ok && !isPadding(text) {
			insts = append(insts, text)
		}
	}
	for i, text := range insts {
		before, symbol, ok := strings.Cut(text, " <")
		if !ok {
			continue
		}
		cut := strings.LastIndexByte(before, ' ')
		if insts[i] = before[:cut]; strings.HasPrefix(symbol, "pool") {
			insts[i] = withoutRIP(insts[i]) + symbol
		} else {
			insts[i] += strconv.Itoa(numbers[before[cut+1:]])
		}
	}
	return insts
}

func isPadding(text string) bool { return strings.HasPrefix(text, "nop") || text == "xchg %ax,%ax" }

func withoutRIP(text string) string {
	before, after, ok := strings.Cut(text, "(%rip)")
	if !ok {
		return text
	}
	return before[:strings.LastIndexAny(before, " ,")] + after
}
