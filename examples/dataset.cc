#include "dataset.h"

#include <algorithm>

#include "bad_file.h"
#include "idx.h"

namespace anydnn::examples {
namespace {

namespace fs = std::filesystem;

fs::path find_file(const fs::path& folder, const std::string& name) {
  for (const fs::path& path : {folder / name, folder / (name + ".gz")}) {
    if (fs::exists(path)) return path;
  }
  bad_file(folder, "there is no {0} or {0}.gz; name the folder that holds Fashion-MNIST's four files.", name);
}

}  // namespace

Dataset::Dataset(const fs::path& folder, std::string_view part, int64_t fewest) {
  const fs::path images_path = find_file(folder, fmt::format("{}-images-idx3-ubyte", part));
  const fs::path labels_path = find_file(folder, fmt::format("{}-labels-idx1-ubyte", part));

  Idx pictures = read_idx(images_path, 3);
  const int64_t count = pictures.sizes[0], height = pictures.sizes[1], width = pictures.sizes[2];
  if (height != side || width != side) {
    bad_file(images_path, "its images are {0}x{1}, but must be {2}x{2}.", height, width, side);
  }
  if (count < fewest) bad_file(images_path, "it holds {} images, but needs at least {}.", count, fewest);
  pixels_ = std::move(pictures.elements);

  labels_ = read_idx(labels_path, 1).elements;
  if (size() != count) bad_file(labels_path, "it holds {} labels for {} images.", size(), count);
  for (int64_t sample = 0; sample < count; ++sample) {
    if (label(sample) >= classes) {
      bad_file(labels_path, "label {} is {}, but must be from 0 to {}.", sample, label(sample), classes - 1);
    }
  }
}

std::vector<float> Dataset::images(std::span<const int64_t> samples, int64_t rows) const {
  constexpr int64_t area = side * side;
  constexpr float mean = 73, deviation = 90;  // of Fashion-MNIST's training set
  std::vector<float> batch(static_cast<size_t>(rows * area));
  auto row = batch.begin();
  for (const int64_t sample : samples) {
    const auto first = pixels_.begin() + sample * area;
    row = std::transform(first, first + area, row, [](float pixel) { return (pixel - mean) / deviation; });
  }
  return batch;
}

std::vector<float> Dataset::one_hot_labels(std::span<const int64_t> samples) const {
  std::vector<float> batch;
  for (const int64_t sample : samples) {
    for (int kind = 0; kind < classes; ++kind) batch.push_back(kind == label(sample) ? 1 : 0);
  }
  return batch;
}

}  // namespace anydnn::examples
