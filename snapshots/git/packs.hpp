#pragma once

// Git's packs, in which objects that are alike take little room. Each function blocks, and throws
// ResultError.

#include <span>

#include "snapshots/git/objects.hpp"

namespace modrail::snapshots {

// So many bytes of objects go into one pack, which is made in memory.
inline constexpr std::size_t kPackedBytesMax = 32 << 20;

// Parts `wanted` into lists of about that size, and leaves out those that are missing.
std::vector<std::vector<NamedObject>> InBatches(const Objects& objects,
                                                std::vector<NamedObject> wanted);

std::string PackOf(const Objects& objects, std::span<const NamedObject> wanted);

// Checks the pack, and adds it to the store durably. Gives the path of its index.
std::filesystem::path AddPack(const std::filesystem::path& store, std::string_view pack);

std::vector<std::string> IdsInPack(const std::filesystem::path& index);

// Moves these loose objects of the store into packs.
void PackLoose(const std::filesystem::path& store, std::vector<NamedObject> loose);

// Takes each object for which `goes` is true out of the store's files. Nobody else may be using it.
void RemoveObjects(const std::filesystem::path& store,
                   const std::function<bool(const std::string& id)>& goes);

}  // namespace modrail::snapshots
