# These devices expose their drivers to the sandbox, which enlarges the kernel's attack surface.
preset "gpu" {
  filesystem {
    write = [
      "/dev/dri", "/dev/kfd", "/dev/dxg",
      "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset", "/dev/nvidia-caps",
      "/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia2", "/dev/nvidia3",
      "/dev/nvidia4", "/dev/nvidia5", "/dev/nvidia6", "/dev/nvidia7",
    ]
    read = [
      "/sys/devices", "/sys/bus/pci", "/sys/class/drm", "/sys/class/kfd", "/sys/dev/char",
      "/sys/module/nvidia", "/sys/module/nvidia_uvm", "/sys/module/amdgpu", "/etc/OpenCL", "/etc/vulkan",
    ]
  }

  env {
    pass = ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"]
  }
}
