// Room for a snippet, which overwrites the code. What is used here decides which registers the
// hardware fills at entry, and which arguments the metadata lists.
extern "C" [[gnu::visibility("default")]]
__attribute__((global, amdgpu_flat_work_group_size(1, 1024))) void Snippet(void* data,
                                                                           void* results) {
  asm volatile(".fill 768, 4, 0xBF800000"  // s_nop 0
               :
               : "s"(data), "s"(results), "v"(__builtin_amdgcn_workgroup_size_x()),
                 "s"(__builtin_amdgcn_workgroup_id_x()), "s"(__builtin_amdgcn_workgroup_id_y()),
                 "s"(__builtin_amdgcn_workgroup_id_z()), "v"(__builtin_amdgcn_workitem_id_x()),
                 "v"(__builtin_amdgcn_workitem_id_y()), "v"(__builtin_amdgcn_workitem_id_z())
               : "s95");
}
