package fuse

// Why a step ends where it does, as plans tell users.
const (
	whyOutput   = "its result is an output"
	whyUpdate   = "its result is a variable's new value"
	whyRoutine  = "a routine reads its result, and routines take whole buffers"
	whyCheck    = "checks run on their own, so that errors do not depend on fusion"
	whyPart     = "it fills part of a buffer that later steps use whole"
	whySplit    = "long TADs are split into blocks, whose results a later step merges"
	whyShared   = "its result has several users, and reading it is cheaper than computing it again"
	whyRepeated = "its user would compute each element many times over"
	whyFull     = "its user's loop is as long as a loop may be"
	whyLayout   = "its user's axes cut across the axes of this view"
	whyTADs     = "its user's loop has other TADs than this reduction"
	whyNested   = "it fuses with the reduction that it reads, which saves more than fusing with its user"
	whyProduct  = "a matrix product fuses only with elementwise users and with reductions of its rows"
	whyEpilogue = "it is the epilogue of one product, and its user's loop has another reduction"
)
