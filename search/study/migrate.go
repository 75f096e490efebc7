package study

import "maps"

// This file holds how earlier versions of the format differ. Read leaves such a study as it is; Open migrates it.

// trialColumns returns what gives a trial's genome and its detail.
func trialColumns(version int) (genome, detail string) {
	genome, detail = "genome", "detail"
	if version < 2 { // The network that it calls the baseline now has the name residual.
		genome = "iif(genome = 'baseline', 'residual', genome)"
	}
	if version < 3 {
		detail = "'{}'"
	}
	return genome, detail
}

// completeInfo fills in what earlier versions left to be understood.
func (s *Study) completeInfo() {
	if s.Version < 3 && s.Method == "pbil" {
		s.RankBy = ByLoss
	}
	if s.Version < 4 && s.Result != nil {
		s.Result.Budget = s.Budget
	}
}

// An Inheritance is what a study held when it was migrated from version 1 or 2.
// Its decisions cannot be retraced, so they are gone.
type Inheritance struct {
	Trials, Generations int
	Best, Delivered     int // if it had finished
	Seconds             float64
}

const inheritanceNote = "inheritance"

// Inheritance returns zeros for a study that began in version 3 or later.
func (w *Writer) Inheritance() (i Inheritance, err error) {
	_, err = w.Note(inheritanceNote, &i)
	return i, err
}

// migration returns what brings a study to this version.
func (w *Writer) migration(old *Study) (records []record) {
	if old.Version < 3 {
		records = w.inherit(old)
	}
	if old.Version < 4 {
		records = append(records, w.newNote(resultNote, old.Result)) // now with its budget
	}
	return records
}

// inherit replaces a study's decisions with an Inheritance.
func (w *Writer) inherit(old *Study) []record {
	maps.DeleteFunc(w.notes, func(name string, _ []byte) bool { return name != planNote && name != clockNote })
	inherited := Inheritance{Trials: len(old.Trials), Generations: len(old.Generations), Seconds: old.Seconds}
	if old.Result != nil {
		inherited.Best, inherited.Delivered = old.Result.Best, old.Result.Delivered
	}
	genome, _ := trialColumns(old.Version)
	return []record{
		statement(`UPDATE trials SET genome = ` + genome),
		statement(`ALTER TABLE trials ADD COLUMN detail TEXT NOT NULL DEFAULT '{}'`),
		statement(`DELETE FROM notes WHERE name NOT IN (?, ?)`, planNote, clockNote),
		w.newNote(inheritanceNote, inherited),
	}
}
