// Package pretrained starts image classifiers from the weights of timm's and torchvision's ResNets,
// and timm's MobileNetV2.
//
// Open imports a Backbone from the Hugging Face hub or a folder. Its Design and a Transfer, which says where to
// cut it and how much to freeze, give an ordinary network. There are two ways to fit that to new classes:
//
//   - A linear probe: Backbone.Features runs the images through the backbone once, and FitProbe fits a Head to them.
//   - Fine-tuning: a train.Job with Backbone.Start as its starting point and Recipe as its recipe.
//
// Fine-tuning can start from a probe's head, after Head.Softened.
package pretrained
