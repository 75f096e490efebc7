package stages

// CompactForms returns networks that can fill a cost limit, with the stem and head of another.
// At one number of parameters, their multiply-adds span a factor of about ten.
func CompactForms(like Genome) (forms []Genome) {
	for cut := range 2 {
		for _, strided := range []bool{false, true} {
			for taper := -2; taper <= 2; taper++ {
				g := Smallest(like)
				g.Cut, g.Strided, g.Taper = max(cut, like.Cut), strided, taper
				if cut > 0 { // It makes up for the missing stage.
					g.Stages[Early] = g.Stages[Middle]
				}
				forms = append(forms, g)
			}
		}
	}
	return forms
}

// Smallest returns the one of CompactForms that can be made cheapest.
func Smallest(like Genome) Genome {
	g := Baseline()
	g.Stem, g.Cut = like.Stem, like.Cut
	g.Head, g.Dropout = like.Head, like.Dropout
	g.Fit, g.Strided = true, true
	return g
}
