#include "tests/vulkan/spy_loader.h"

#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <span>
#include <string_view>
#include <utility>

namespace tinyrt::test {
namespace {

VkInstance the_instance = nullptr;
std::mutex mutex;
Observed observed;

void Count(int Observed::*counter, size_t more = 1) {
  const std::lock_guard lock(mutex);
  observed.*counter += static_cast<int>(more);
}

bool Is(const char* variable, std::string_view value) {
  const char* found = std::getenv(variable);
  return found != nullptr && found == value;
}

PFN_vkVoidFunction FindReal(VkInstance instance, const char* name) {
  static const auto kFind = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(dlopen(TINYRT_REAL_LOADER, RTLD_NOW | RTLD_LOCAL), "vkGetInstanceProcAddr"));
  return kFind(instance, name);
}
#define REAL(name) reinterpret_cast<PFN_vk##name>(FindReal(the_instance, "vk" #name))

VkBool32 Complain(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                  VkDebugUtilsMessageTypeFlagsEXT /*type*/,
                  const VkDebugUtilsMessengerCallbackDataEXT* data, void* /*context*/) {
  const std::lock_guard lock(mutex);
  observed.complaints += std::string(data->pMessage) + "\n";
  if (!Is("SPY_FAULT", "barrier")) std::fprintf(stderr, "%s\n", data->pMessage);
  return VK_FALSE;
}

VkResult CreateInstance(const VkInstanceCreateInfo* given, const VkAllocationCallbacks* allocator,
                        VkInstance* instance) {
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(FindReal(nullptr, "vkCreateInstance"));
  const char* layer = "VK_LAYER_KHRONOS_validation";
  const char* extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  const VkValidationFeatureEnableEXT synchronisation =
      VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT features = {.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                            .enabledValidationFeatureCount = 1,
                                            .pEnabledValidationFeatures = &synchronisation};
  VkInstanceCreateInfo info = *given;
  info.pNext = &features;
  info.enabledLayerCount = info.enabledExtensionCount = 1;
  info.ppEnabledLayerNames = &layer;
  info.ppEnabledExtensionNames = &extension;
  VkResult result = create(&info, allocator, instance);
  if (result == VK_ERROR_LAYER_NOT_PRESENT) result = create(given, allocator, instance);
  if (result != VK_SUCCESS) return result;
  the_instance = *instance;
  const VkDebugUtilsMessengerCreateInfoEXT wanted = {
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = Complain};
  VkDebugUtilsMessengerEXT messenger = nullptr;
  const auto listen = REAL(CreateDebugUtilsMessengerEXT);
  return listen != nullptr ? listen(*instance, &wanted, nullptr, &messenger) : VK_SUCCESS;
}

void GetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  REAL(GetPhysicalDeviceProperties)(device, properties);
  if (Is("SPY_AS", "old")) properties->apiVersion = VK_API_VERSION_1_0;
  if (!Is("SPY_AS", "card")) return;
  properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  properties->limits.maxComputeSharedMemorySize = 16384;
  properties->limits.maxComputeWorkGroupCount[0] = 61;  // Below the least, so that tests exceed it.
}

// The plugin maps local memory only if it is cached.
void GetPhysicalDeviceMemoryProperties(VkPhysicalDevice device,
                                       VkPhysicalDeviceMemoryProperties* memory) {
  REAL(GetPhysicalDeviceMemoryProperties)(device, memory);
  if (!Is("SPY_AS", "card")) return;
  for (VkMemoryType& type : std::span(memory->memoryTypes, memory->memoryTypeCount))
    type.propertyFlags &= ~VkMemoryPropertyFlags{VK_MEMORY_PROPERTY_HOST_CACHED_BIT};
}

VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info,
                        const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
  if (Is("SPY_FAULT", "memory")) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return REAL(AllocateMemory)(device, info, allocator, memory);
}

VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* info, VkFence fence) {
  Count(&Observed::submissions);
  return Is("SPY_FAULT", "lost") ? VK_ERROR_DEVICE_LOST
                                 : REAL(QueueSubmit)(queue, count, info, fence);
}

VkResult BeginCommandBuffer(VkCommandBuffer commands, const VkCommandBufferBeginInfo* info) {
  if ((info->flags & VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT) == 0)
    Count(&Observed::recordings);
  return REAL(BeginCommandBuffer)(commands, info);
}

template <typename... Rest>
void CmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags from, Rest... rest) {
  if (from == VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT) {
    Count(&Observed::barriers);
    if (Is("SPY_FAULT", "barrier")) return;
  }
  REAL(CmdPipelineBarrier)(commands, from, rest...);
}

template <typename... Arguments>
void CmdCopyBuffer(Arguments... arguments) {
  Count(&Observed::copies);
  REAL(CmdCopyBuffer)(arguments...);
}

template <typename... Rest>
VkResult CreatePipelineCache(VkDevice device, const VkPipelineCacheCreateInfo* info, Rest... rest) {
  Count(&Observed::cached_bytes, info->initialDataSize);
  return REAL(CreatePipelineCache)(device, info, rest...);
}

}  // namespace

Observed TakeObserved() {
  const std::lock_guard lock(mutex);
  return std::exchange(observed, {});
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): Vulkan has its own style.
extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
#define OWN(function)                           \
  if (std::string_view(name) == "vk" #function) \
  return reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_vk##function>(function))
  OWN(AllocateMemory);
  OWN(BeginCommandBuffer);
  OWN(CmdCopyBuffer);
  OWN(CmdPipelineBarrier);
  OWN(CreateInstance);
  OWN(CreatePipelineCache);
  OWN(GetPhysicalDeviceMemoryProperties);
  OWN(GetPhysicalDeviceProperties);
  OWN(QueueSubmit);
  return FindReal(instance, name);
}

}  // namespace tinyrt::test
