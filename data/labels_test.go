package data

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

// pets is 20 pictures. Picture i is a cat if i is even, and is for testing if it is one of the last 4.
type pet struct {
	id           int
	class, split string
	pixels, file []byte
}

var petShape = Shape{H: 8, W: 8, C: 1}

func pets() (all []pet) {
	for i := range 20 {
		pixels := noise(i, petShape.Size())
		all = append(all,
			pet{i, []string{"cat", "dog"}[i%2], []string{"train", "test"}[i/16], pixels, pngOf(pixels, petShape)})
	}
	return all
}

// fill puts a pet into a text: {id}, {class}, {split}, and {0} and {1} for its label and the opposite.
func (p pet) fill(text string) string {
	return strings.NewReplacer("{id}", fmt.Sprint(p.id), "{class}", p.class, "{split}", p.split,
		"{1}", fmt.Sprint(p.id%2), "{0}", fmt.Sprint(1-p.id%2), "{bin}", fmt.Sprint(p.id%3)).Replace(text)
}

// petFiles saves each pet at some paths. A table is its path, its header and its row, with | between them.
func petFiles(paths string, tables ...string) files {
	f := files{}
	for _, p := range pets() {
		for name := range strings.SplitSeq(paths, "|") {
			f[p.fill(name)] = p.file
		}
		for _, table := range tables {
			parts := strings.Split(p.fill(table), "|")
			if f[parts[0]] == nil && parts[1] != "" {
				f[parts[0]] = []byte(parts[1] + "\n")
			}
			f[parts[0]] = append(f[parts[0]], parts[2]+"\n"...)
		}
	}
	return f
}

// checkPets fails unless the set has every pet once, with its class, and in its split if those were given.
func checkPets(t *testing.T, name string, set *Set, split bool) {
	t.Helper()
	all := set.All()
	for _, p := range pets() {
		i := bytes.Index(all.Pixels, p.pixels) / petShape.Size()
		isTest := i >= all.Len()-set.Test.Len()
		if all.Len() != 20 || set.Classes[all.Labels[i]] != p.class || split && isTest != (p.split == "test") {
			t.Errorf("%s: %s has %d wrong; %q", name, outline(set), p.id, set.Notes)
			return
		}
	}
}

func TestTablesOfLabels(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		split bool
		label string
	}{
		"storage folders": {files: petFiles("images_{bin}/{id}.png",
			"labels.csv|file_name,label|images_{bin}/{id}.png,{class}")},
		"bare numbers":   {files: petFiles("train/000{id}.png", "trainLabels.csv|,id,breed|{id},{id},{class}")},
		"no header":      {files: petFiles("photos/a/{id}.PNG", "list.tsv||{id}.png\t{class}")},
		"other machine":  {files: petFiles("x/{id}.png", `l.csv|Path;Width;Class|C:\data\X\{id}.jpg;8;{class}`)},
		"one-hot":        {files: petFiles("{id}.png", "_classes.csv|filename, cat, dog|{id}.png, {0}, {1}")},
		"chosen":         {files: petFiles("{id}.png", "l.csv|file,label,kind|{id}.png,{bin},{class}"), label: "kind"},
		"beside folders": {files: petFiles("{class}/{id}.png", "l.csv|file,label,author|{id}.png,{1},a{bin}")},
		"credits":        {files: petFiles("{class}/{id}.png", "credits.csv|file,url|{id}.png,http://a/b{id}x")},
		"folders chosen": {files: petFiles("{class}/{id}.png", "l.csv|file,label|{id}.png,{bin}"), label: ByFolder},
		"split column": {files: petFiles("all/{id}.png", "l.csv|image,target,Split|{id},{class},{split}"),
			split: true},
		"Hugging Face": {
			files: petFiles("{split}/{id}.png",
				`{split}/metadata.jsonl||{"file_name": "{id}.png", "label": "{class}"}`), split: true,
		},
		"Kaggle": {split: true,
			files: petFiles("{split}_images/{id}.png", "{split}.csv|image_id,label|{id}.png,{class}",
				"sample_submission.csv|image_id,label|{id}.png,cat")},
	} {
		set, err := Open(t.Context(), c.files.write(t), Options{Label: c.label})
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		checkPets(t, name, set, c.split)
	}
	dir := petFiles("i/{id}.png", "a.csv|file,label|{id},{class}", "b.csv|file,label|{id},{bin}").write(t)
	checkPets(t, "named", open(t, filepath.Join(dir, "a.csv"), Options{}), false)
	refused(t, dir, `i/0.png is labelled both "cat" and "0"`)
	refused(t, petFiles("{id}.png", "l.csv|file,kind,site|{id}.png,{class},s{bin}").write(t), "say --label with one of")
	refused(t, petFiles("{class}/{id}.png", "l.csv|file,site|{id}.png,s{bin}").write(t),
		"could be the folders or a column")
	refused(t, petFiles("a/{id}.png|b/{id}.png", "l.csv|file,label|{id}.png,{class}").write(t),
		"could be a/0.png or b/0.png")
}

func TestLabelsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"cat Cat cat cat. dog DOG DOG":    "DOG cat",
		"a A Aa aa":                       "A Aa a aa",
		"1 1.0 1.000e+00 2.000e+00 07 .5": ".5 07 1 2",
	} {
		labels, text := strings.Fields(typed), "file,label\n"
		for _, p := range pets() {
			text += fmt.Sprintf("%d.png,%s\n", p.id, labels[p.id%len(labels)])
		}
		f := petFiles("{id}.png")
		f["labels.csv"] = []byte(text)
		if got := slices.Sorted(slices.Values(open(t, f.write(t), Options{}).Classes)); strings.Join(got, " ") != want {
			t.Errorf("%q gives the classes %q, want %s", typed, got, want)
		}
	}
	f := petFiles("photos/{id}.png")
	for _, text := range []string{"", "file,label\n", "file,label\nother.png,cat\n"} {
		f["labels.csv"] = []byte(text)
		refused(t, f.write(t), "could be read from labels.csv")
	}
}

func TestPixelColumnsFollowTheirNames(t *testing.T) {
	order, text := rand.New(rand.NewPCG(1, 1)).Perm(petShape.Size()), "label"
	for _, i := range order {
		text += fmt.Sprint(",pixel", i)
	}
	for _, p := range pets() {
		text += "\n" + p.class
		for _, i := range order {
			text += fmt.Sprint(",", p.pixels[i])
		}
	}
	checkPets(t, "shuffled", open(t, files{"pets.csv": []byte(text)}.write(t), Options{}), false)
}

func TestFoldersThatAreNoClasses(t *testing.T) {
	for paths, split := range map[string]bool{
		"{class}/{split}/{id}.png":                                     true,
		"{class}/{id}.png|pets/{class}/{id}.png":                       false,
		"{split}/{class}/{id}.png|pets/{split}/{class}/{id}.png":       true,
		"{split}/{class}/{id}.png|{split}/again/{class}/{id}.png":      true,
		"{class}/images/{id}.png|{class}/masks/{id}.png":               false,
		"{class}/{id}.png|{class}/{id}_mask.png|{class}/GT/{id}_1.png": false,
		"{class}/201{bin}/{id}.png":                                    false,
		"{class}/{id}":                                                 false,
		"{class}/{id}.png_large":                                       false,
	} {
		checkPets(t, paths, open(t, petFiles(paths).write(t), Options{}), split)
	}
	for paths, want := range map[string]string{
		"original/{class}/{id}.png|segmented/{class}/{id}.png": "either could be the classes",
		"day{bin}/{class}/{id}.png":                            "either could be the classes",
		"images/{id}.png|masks/{id}.png":                       "images and their masks",
		"images_00{bin}/{id}.png":                              "named like storage",
		"{class}/{id}.png|more/{class}/x{id}.png":              "over again, but with other files",
	} {
		refused(t, petFiles(paths).write(t), want)
	}
	checkPets(t, "subfolder", open(t, petFiles("day{bin}/{class}/{id}.png").write(t), Options{Label: BySubfolder}),
		false)
	if set := open(t, files{}.withImages(5, "mask", "no_mask").write(t), Options{}); set.All().Len() != 10 {
		t.Errorf("of faces with and without masks, %d are kept", set.All().Len())
	}
}

func zipOf(f files) []byte {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		member, _ := w.Create(name)
		_, _ = member.Write(f[name])
	}
	w.Close()
	return file.Bytes()
}

func TestArchives(t *testing.T) {
	f := petFiles("./pets/{split}/{class}/{id}.png|__MACOSX/pets/{id}.png")
	want := open(t, f.write(t), Options{})
	listed := petFiles(`pets\{split}\{id}.png`, "{split}.csv|id,label|{id},{class}")
	for name, content := range map[string][]byte{"a.ZIP": zipOf(f), "b.zip": zipOf(listed),
		"a.tar": tarOf(f), "a.tgz": gzipped(tarOf(f))} {
		path := filepath.Join(files{name: content}.write(t), name)
		if got := open(t, path, Options{}); !got.Origin.Equal(want.Origin) {
			t.Errorf("%s gives %+v, want %+v", name, got.Origin, want.Origin)
		}
		if b := batchOf(t, petShape, path); len(b.Paths) != 20 || !bytes.Contains(b.Pixels, pets()[19].pixels) {
			t.Errorf("%s has the images %v", name, b.Paths)
		}
		refused(t, files{name: content[:len(content)*2/3+7]}.write(t), "cut short")
	}
}

func TestParquet(t *testing.T) {
	type row struct {
		Image struct {
			Bytes []byte `parquet:"bytes,optional"`
			Path  string `parquet:"path,optional"`
		} `parquet:"image"`
		Kind int64 `parquet:"kind"`
	}
	rows := map[string][]row{}
	for _, p := range pets() {
		r := row{Kind: int64(1 - p.id%2)}
		r.Image.Bytes = p.file
		rows[p.split] = append(rows[p.split], r)
	}
	unlabelled := rows["test"][0]
	unlabelled.Kind = -1
	rows["test"] = append(rows["test"], unlabelled)
	f := files{"README.md": nil}
	for split, rows := range rows {
		var file bytes.Buffer
		names := `{"info": {"features": {"image": {"_type": "Image"}, "kind": {"names": ["dog", "cat"]}}}}`
		check(
			t,
			parquet.Write(io.Writer(&file), rows, parquet.KeyValueMetadata("huggingface", names),
				parquet.MaxRowsPerRowGroup(5)),
		)
		f["data/"+split+"-00000-of-00001.parquet"] = file.Bytes()
	}
	dir := f.write(t)
	checkPets(t, "Parquet", open(t, dir, Options{}), true)
	if b := batchOf(t, petShape, filepath.Join(dir, "data", "test-00000-of-00001.parquet")); !bytes.HasPrefix(b.Pixels,
		pets()[16].pixels) {
		t.Errorf("it has the images %v (%v)", b.Paths, b.Errs)
	}
	refused(t, files{"train.parquet": []byte("version https://git-lfs.github.com/spec/v1")}.write(t), "Git LFS pointer")
}

func TestTablesOfPixels(t *testing.T) {
	var names []string
	for i := range petShape.Size() {
		names = append(names, fmt.Sprint("pixel", i))
	}
	for _, c := range []struct{ name, header, row, between string }{
		{"{split}.csv", "label," + strings.Join(names, ","), "{class},%s", ","},
		{"pets_{split}.csv", "", "%s;{class}", ";"},
		{"all.csv", "emotion,pixels,Usage", "{class},%s,{split}", " "},
	} {
		f := files{}
		for _, p := range pets() {
			if name := p.fill(c.name); f[name] == nil && c.header != "" {
				f[name] = []byte(c.header + "\n")
			}
			values := strings.ReplaceAll(strings.Trim(fmt.Sprintf("%d", p.pixels), "[]"), " ", c.between)
			f[p.fill(c.name)] = fmt.Appendf(f[p.fill(c.name)], p.fill(c.row)+"\n", values)
		}
		dir := f.write(t)
		checkPets(t, c.name, open(t, dir, Options{}), true)
		if b := batchOf(t, petShape, filepath.Join(dir, pets()[0].fill(c.name))); !bytes.HasPrefix(b.Pixels,
			pets()[0].pixels) {
			t.Errorf("%s has the images %v (%v)", c.name, b.Paths, b.Errs)
		}
	}
	for _, planar := range []bool{false, true} {
		var values []float32
		for i := range 20 {
			pixels := make([]byte, 48*48*3)
			if Fit(pixels, scene(i, 48, 48), Shape{H: 48, W: 48, C: 3}); planar {
				transpose(pixels, slices.Clone(pixels), 48*48, 1)
			}
			for _, v := range pixels {
				values = append(values, float32(v))
			}
		}
		if isPlanar(values, 48) != planar {
			t.Errorf("planar = %v is not recognised", planar)
		}
	}
}

func TestPicklesRunNothing(t *testing.T) {
	refused(t, files{"data_batch_1": []byte("cos\nsystem\n(S'touch ran'\ntR.")}.write(t), "asks to run os.system")
	refused(t, files{"data_batch_1": []byte("(dS'data'\nI1\ns.")}.write(t), "not a CIFAR batch")
}
