package study

import (
	"database/sql"
	"fmt"
)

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
}

// An Inheritance is what a study held when it was migrated. Its decisions cannot be retraced, so they are gone.
type Inheritance struct {
	Trials, Generations int
	Best, Delivered     int // if it had finished
	Seconds             float64
}

const inheritanceNote = "inheritance"

// Inheritance returns zeros for a study that was never migrated.
func (w *Writer) Inheritance() (i Inheritance, err error) {
	_, err = w.Note(inheritanceNote, &i)
	return i, err
}

func migrate(tx *sql.Tx, old *Study) error {
	if old.Version == Version {
		return nil
	}
	genome, _ := trialColumns(old.Version)
	_, err := tx.Exec(fmt.Sprintf(`UPDATE trials SET genome = %s;
		ALTER TABLE trials ADD COLUMN detail TEXT NOT NULL DEFAULT '{}';
		DELETE FROM notes WHERE name NOT IN ('%s', '%s')`, genome, planNote, clockNote))
	if err != nil {
		return err
	}
	inherited := Inheritance{Trials: len(old.Trials), Generations: len(old.Generations), Seconds: old.Seconds}
	if old.Result != nil {
		inherited.Best, inherited.Delivered = old.Result.Best, old.Result.Delivered
	}
	return setNote(tx, inheritanceNote, inherited)
}
