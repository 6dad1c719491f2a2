// Package approx holds the polynomials and constants of the elementary functions. The program in ./fit derives
// them, and says what each polynomial approximates. Coefficients start with the constant term.
package approx

//go:generate go run ./fit tables.go

// TwoThirdsLow is what float64(2.0/3) lacks.
const TwoThirdsLow = 0x1p-53 / 3
