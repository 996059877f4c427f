#pragma once

#include "cloud/attach.h"

extern const AttachOps attach_ebs;
