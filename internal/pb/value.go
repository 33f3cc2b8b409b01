package pb

import "math"

// Null returns SQL's NULL.
func Null() *Value { return &Value{} }

// Integer returns v as a SQL value.
func Integer(v int64) *Value { return &Value{Kind: Value_INTEGER, Integer: v} }

// Real returns v as a SQL value.
func Real(v float64) *Value { return &Value{Kind: Value_REAL, Real: math.Float64bits(v)} }

// Text returns v as a SQL value.
func Text(v string) *Value { return &Value{Kind: Value_TEXT, Data: []byte(v)} }

// Blob returns v as a SQL value. It does not copy v.
func Blob(v []byte) *Value { return &Value{Kind: Value_BLOB, Data: v} }

// Go returns the value as nil, int64, float64, string or a non-nil []byte.
func (v *Value) Go() any {
	switch v.GetKind() {
	case Value_INTEGER:
		return v.Integer
	case Value_REAL:
		return math.Float64frombits(v.Real)
	case Value_TEXT:
		return string(v.Data)
	case Value_BLOB:
		if v.Data == nil {
			return []byte{}
		}
		return v.Data
	default:
		return nil
	}
}
