package model

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"google.golang.org/protobuf/proto"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

const (
	onnxIR, onnxOpset = 8, 17
	onnxInput         = "image"
	onnxOutput        = "probabilities"
	onnxLimit         = math.MaxInt32 - 1<<24 // protobuf's, less room for the graph
)

// ONNX returns the model as an ONNX file. Its input "image" is float32 N x C x H x W raw values, as the
// training files had them. Its output "probabilities" is N x classes. Its metadata "labels" and "pixels" are JSON.
func (m *Model) ONNX() ([]byte, error) {
	nodes, err := m.check()
	if err != nil {
		return nil, err
	}
	if params, _ := nodes.Cost(); 4*params > onnxLimit {
		return nil, fmt.Errorf("%d weights are more than the 2 GiB that an ONNX file can hold", params)
	}
	labels, err := json.Marshal(m.Labels)
	if err != nil {
		return nil, err
	}
	pixels, err := json.Marshal(m.onnxPixels())
	if err != nil {
		return nil, err
	}
	in := m.Network.Input
	g := onnxGraph{weights: m.Weights, GraphProto: &onnx.GraphProto{
		Name:   "nasgpu",
		Input:  []*onnx.ValueInfoProto{onnxBatch(onnxInput, in.C, in.H, in.W)},
		Output: []*onnx.ValueInfoProto{onnxBatch(onnxOutput, len(m.Labels))},
	}}
	bytes := g.scaleValues(onnxInput, m.Origin.Encoding.Scales, in)
	centred := g.node("Sub", "centred", []string{bytes, g.constant("mean", m.Mean, in.C, 1, 1)})
	last := g.node("Div", "normalised", []string{centred, g.constant("std", m.Std, in.C, 1, 1)})
	outputs := map[*arch.Node]string{nodes[0]: g.spreadViews(last, m.Views, in)}
	for _, n := range nodes[1:] {
		var inputs []string
		for _, from := range n.In {
			inputs = append(inputs, outputs[from])
		}
		if last, err = g.layer(n, inputs); err != nil {
			return nil, err
		}
		outputs[n] = last
	}
	logits := g.averageViews(g.node("Flatten", "logits", []string{last}), len(m.Views), len(m.Labels))
	g.node("Softmax", onnxOutput, []string{g.calibrate(logits, m.Calibration)})
	return proto.Marshal(&onnx.ModelProto{
		IrVersion:    onnxIR,
		OpsetImport:  []*onnx.OperatorSetIdProto{{Version: onnxOpset}},
		ProducerName: "nasgpu",
		Graph:        g.GraphProto,
		MetadataProps: []*onnx.StringStringEntryProto{
			{Key: "labels", Value: string(labels)},
			{Key: "pixels", Value: string(pixels)},
		},
	})
}

type onnxGraph struct {
	*onnx.GraphProto
	weights arch.Values
}

func (g onnxGraph) calibrate(logits string, c train.Calibration) string {
	if c.Scale != 0 {
		logits = g.node("Mul", "logits.scaled", []string{logits, g.constant("logits.scale", []float32{c.Scale}, 1)})
	}
	if c.Offsets != nil {
		logits = g.node("Add", "logits.offset",
			[]string{logits, g.constant("logits.offsets", c.Offsets, len(c.Offsets))})
	}
	return logits
}

// layer adds n's operators and returns the name of its output, which is N x C x H x W.
func (g onnxGraph) layer(n *arch.Node, in []string) (string, error) {
	name := fmt.Sprintf("%d/%s", n.ID, n.Name) // cannot collide with another, whatever users call their layers
	for _, t := range n.Tensors() {
		values, dims := g.weights[t.Name], t.Dims
		if t.Role == arch.Weight {
			values, dims = channelsFirst(values, dims)
		}
		if n.Op == arch.Depthwise {
			dims[0], dims[1] = dims[1], dims[0]
		}
		if n.Op == arch.Dense && t.Role == arch.Weight {
			dims = []int{dims[0], t.Len() / dims[0]}
		}
		in = append(in, g.constant(name+"."+string(t.Role), values, dims...))
	}
	//exhaustive:enforce
	switch n.Op {
	case arch.Conv:
		return g.node("Conv", name, in, append(onnxWindow(n), onnxInt("group", int64(max(n.Groups, 1))))...), nil
	case arch.Depthwise:
		return g.node("Conv", name, in, append(onnxWindow(n), onnxInt("group", int64(n.Out.C)))...), nil
	case arch.ReLU6:
		low, high := g.constant(name+".low", []float32{0}), g.constant(name+".high", []float32{6})
		return g.node("Clip", name, []string{in[0], low, high}), nil
	case arch.MaxPool:
		return g.node("MaxPool", name, in, onnxWindow(n)...), nil
	case arch.AvgPool: // count_include_pad is 0 by default
		return g.node("AveragePool", name, in, onnxWindow(n)...), nil
	case arch.BatchNorm:
		return g.node("BatchNormalization", name, in,
			&onnx.AttributeProto{Name: "epsilon", Type: onnx.AttributeProto_FLOAT, F: arch.NormEpsilon}), nil
	case arch.ReLU:
		return g.node("Relu", name, in), nil
	case arch.SiLU:
		return g.node("Mul", name, []string{in[0], g.node("Sigmoid", name+".sigmoid", in)}), nil
	case arch.GlobalMax:
		return g.node("GlobalMaxPool", name, in), nil
	case arch.GlobalPool:
		return g.node("GlobalAveragePool", name, in), nil
	case arch.Add:
		if len(in) == 2 {
			return g.node("Add", name, in), nil
		}
		return g.node("Sum", name, in), nil
	case arch.Concat:
		return g.node("Concat", name, in, onnxInt("axis", 1)), nil
	case arch.Dropout:
		return in[0], nil
	case arch.Dense:
		in[0] = g.node("Flatten", name+".flat", in[:1])
		product := g.node("Gemm", name+".product", in, onnxInt("transB", 1))
		return g.node("Unsqueeze", name, []string{product, g.integers(name+".axes", 2, 3)}), nil
	default:
		return "", fmt.Errorf("layer %q: %s has no ONNX form", n.Name, n.Op)
	}
}

// channelsFirst turns (out, height, width, in) into (out, in, height, width). For a dense
// layer that also gives the order in which ONNX flattens its input.
func channelsFirst(values []float32, dims []int) ([]float32, []int) {
	taps, channels := dims[1]*dims[2], dims[3]
	moved := make([]float32, len(values))
	for start := 0; start < len(values); start += taps * channels {
		for tap := range taps {
			for c, v := range values[start+tap*channels:][:channels] {
				moved[start+c*taps+tap] = v
			}
		}
	}
	return moved, []int{dims[0], channels, dims[1], dims[2]}
}

func onnxWindow(n *arch.Node) []*onnx.AttributeProto {
	w, in := n.Window(), n.In[0].Out
	bottom, right := w.Top, w.Left
	if !n.Op.Convolves() && n.Padding == nil {
		bottom = max((n.Out.H-1)*w.Stride+w.KH-in.H-w.Top, 0)
		right = max((n.Out.W-1)*w.Stride+w.KW-in.W-w.Left, 0)
	}
	return []*onnx.AttributeProto{
		onnxInts("kernel_shape", w.KH, w.KW),
		onnxInts("strides", w.Stride, w.Stride),
		onnxInts("pads", w.Top, w.Left, bottom, right),
	}
}

func (g onnxGraph) node(op, name string, inputs []string, attributes ...*onnx.AttributeProto) string {
	g.Node = append(
		g.Node,
		&onnx.NodeProto{
			OpType:    op,
			Name:      name,
			Input:     slices.Clone(inputs),
			Output:    []string{name},
			Attribute: attributes,
		},
	)
	return name
}

func (g onnxGraph) constant(name string, values []float32, dims ...int) string {
	raw := make([]byte, 0, 4*len(values))
	for _, v := range values {
		raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(v))
	}
	g.Initializer = append(g.Initializer,
		&onnx.TensorProto{Name: name, DataType: int32(onnx.TensorProto_FLOAT), Dims: int64s(dims...), RawData: raw})
	return name
}

func (g onnxGraph) integers(name string, values ...int) string {
	g.Initializer = append(g.Initializer, &onnx.TensorProto{
		Name: name, DataType: int32(onnx.TensorProto_INT64), Dims: int64s(len(values)), Int64Data: int64s(values...),
	})
	return name
}

// onnxBatch describes a float32 tensor whose first dimension, N, is free.
func onnxBatch(name string, dims ...int) *onnx.ValueInfoProto {
	shape := &onnx.TensorShapeProto{
		Dim: []*onnx.TensorShapeProto_Dimension{{Value: &onnx.TensorShapeProto_Dimension_DimParam{DimParam: "N"}}},
	}
	for _, d := range int64s(dims...) {
		shape.Dim = append(shape.Dim,
			&onnx.TensorShapeProto_Dimension{Value: &onnx.TensorShapeProto_Dimension_DimValue{DimValue: d}})
	}
	tensor := &onnx.TypeProto_Tensor{ElemType: int32(onnx.TensorProto_FLOAT), Shape: shape}
	return &onnx.ValueInfoProto{
		Name: name,
		Type: &onnx.TypeProto{Value: &onnx.TypeProto_TensorType{TensorType: tensor}},
	}
}

func onnxInt(name string, value int64) *onnx.AttributeProto {
	return &onnx.AttributeProto{Name: name, Type: onnx.AttributeProto_INT, I: value}
}

func onnxInts(name string, values ...int) *onnx.AttributeProto {
	return &onnx.AttributeProto{Name: name, Type: onnx.AttributeProto_INTS, Ints: int64s(values...)}
}

func int64s(values ...int) []int64 {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return wide
}
