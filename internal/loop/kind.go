package loop

// Kind is the shape of a normalised loop, under libnd4j's names but for MatMul. docs/plans.md gives each one's condition.
type Kind uint8

// The loop kinds.
const (
	EWS1 Kind = iota
	EWSNonZero
	Rank1
	Rank2
	Rank3
	Rank4
	Rank5
	BroadcastScalarX
	BroadcastScalarY
	Broadcast2D
	Broadcast3D
	Broadcast4D
	Broadcast5D
	SmallArr2DX
	Common
	MatMul
)

func (k Kind) String() string {
	return [...]string{
		"EWS1", "EWSNonZero", "Rank1", "Rank2", "Rank3", "Rank4", "Rank5", "BroadcastScalarX", "BroadcastScalarY",
		"Broadcast2D", "Broadcast3D", "Broadcast4D", "Broadcast5D", "SmallArr2DX", "Common", "MatMul",
	}[k]
}

// Vectors says which way vector lanes lie.
type Vectors uint8

const (
	// Along puts the lanes on the last axis of all: within one TAD, or one row of a broadcast.
	Along Vectors = iota
	// Across puts them on the last Outer axis, so that each lane reduces a TAD of its own.
	Across
	// Tiles is Along where some operand is contiguous along Row instead, and is transposed in blocks.
	Tiles
)

func (v Vectors) String() string { return [...]string{"along", "across", "tiles"}[v] }
