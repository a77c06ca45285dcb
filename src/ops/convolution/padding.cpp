// The padding of pooling and convolution. It is a primitive so that lowering can see how its images
// lie.

#include <algorithm>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/views.hpp"
#include "ops/convolution/windows.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/primitive.hpp"
#include "ops/shared.hpp"

namespace frit::ops {
namespace {

Key key_of_padding(const Shape& before, const Shape& extents, Scalar fill, DType dtype) {
  Key key(before.begin(), before.end());
  key.insert(key.end(), extents.begin(), extents.end());
  for (const Bits part : to_parts(fill, dtype)) key.push_back(part);
  return key;
}

class PadImages final : public Primitive {
 public:
  /// The first two are for the spatial axes.
  PadImages(const Shape& before, const Shape& extents, Scalar fill, DType dtype)
      : Primitive(key_of_padding(before, extents, fill, dtype)),
        before_(before),
        extents_(extents),
        fill_(fill) {}

  std::string name() const override { return "padding"; }

  std::vector<TensorType> output_types(const Tensors& inputs) const override {
    return {{inputs[0].dtype(), padded(inputs[0].shape())}};
  }

  Tensor pull_back(const Backward& call, std::size_t) const override {
    const Shape& shape = call.inputs[0].shape();
    return extract(call.cotangents[0], shape, interior(shape));
  }
  tensor::Reads reads() const override { return tensor::Reads::kNone; }

  Tensors batch(std::span<const MaybeBatched> inputs, std::int64_t count,
                runtime::Device&) const override {
    const Shape& shape = inputs[0].tensor.shape();
    const Tensor all = reshape(inputs[0].tensor, replace_axes(shape, 0, 2, {count * shape[1]}));
    return {reshape(apply({all})[0], padded(shape))};
  }

 private:
  Shape padded(const Shape& shape) const {
    return replace_axes(shape, shape.size() - extents_.size(), extents_.size(), extents_);
  }

  Layout interior(const Shape& shape) const {
    const Strides strides = contiguous_layout(padded(shape)).strides;
    Layout layout = layout_of_part(shape, padded(shape));
    for (std::size_t axis = 0; axis < before_.size(); ++axis)
      layout.offset += before_[axis] * strides[2 + axis];
    return layout;
  }

  Tensor surrounded(const Tensor& images, Scalar fill) const {
    return overwrite(full(padded(images.shape()), fill, {images.dtype(), images.device()}), images,
                     interior(images.shape()));
  }

  Tensors decompose(const Tensors& inputs) const override { return {surrounded(inputs[0], fill_)}; }

  // A pixel's channels are one vector load, so its users can look it up, and nothing is copied.
  Tensors decompose_channels_last(const Tensors& inputs) const override {
    const Tensor& images = inputs[0];
    const Shape& shape = images.shape();
    const Tensor pixels = reshape(
        surrounded(positions_in(images, replace_axes(shape, 0, 2, {1, 1})), -1), {1, -1, 1});
    const Tensor table = reshape(moveaxis(images, 1, -1), {shape[0], -1, shape[1]});
    const Tensor found = where(pixels >= 0, gather_along(table, maximum(pixels, 0), 1),
                               full({}, fill_, {images.dtype(), images.device()}));
    return {moveaxis(reshape(found, replace_axes({shape[0], shape[1]}, 1, 0, extents_)), -1, 1)};
  }

  Shape before_, extents_;
  Scalar fill_;
};

}  // namespace

Tensor pad_for(Windows& windows, const Tensor& images, Scalar fill) {
  Shape before, extents;
  for (Window& window : windows) {
    before.push_back(std::max<std::int64_t>(window.padding, 0));
    window.input += before.back() + std::max<std::int64_t>(window.overhang(), 0);
    window.padding -= before.back();
    extents.push_back(window.input);
  }
  const Shape shape = replace_axes(images.shape(), 2, extents.size(), extents);
  if (shape == images.shape()) return images;
  check_shape("the padded input of a convolution or pooling", shape);
  return Ref<PadImages>::make(before, extents, fill, images.dtype())->apply({images})[0];
}

}  // namespace frit::ops
