package canvass

// ImportOptions says how to read a file. Most files need none of it.
type ImportOptions struct {
	// Name is the file's name: a hint of its format, and a CSV file's default table.
	Name string
	// Format is "sql", "sqlite" or "csv". Empty tells them apart by content.
	Format string
	// Table is where a CSV file's rows go. It is created if it is missing.
	Table string

	// The rest settle what a CSV file leaves ambiguous; see docs/import.md.
	Separator  string
	Encoding   string
	DateOrder  string
	Decimal    string
	Null       string
	NoHeader   bool
	HeaderLine int
}

// Imported is what an import did.
type Imported struct {
	Format     string
	Table      string
	Statements int64
	Rows       int64
	// Notes tells how the file was understood, where that was not plain.
	Notes []string
	// Txn is the transaction that ran it.
	Txn *Txn
}
